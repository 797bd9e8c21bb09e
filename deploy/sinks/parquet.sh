#!/usr/bin/env bash
# Writes the latest record of each key on a JSON output topic to one Parquet file. The file is
# replaced whole, so what was erased from the topic leaves it too.
#
#   deploy/sinks/parquet.sh kafka:9092 order-risk order-risk.parquet
#
# kcat reads TLS and SASL settings from the file in KCAT_CONFIG.
set -euo pipefail
broker=$1 topic=$2 out=$3

work=$(mktemp -d "$out.XXXXXX")
trap 'rm -r "$work"' EXIT
kcat -q -b "$broker" -C -t "$topic" -o beginning -e -J >"$work/topic.jsonl"

# The second step takes the columns and their types from all the records.
(cd "$work" && duckdb -bail) <<'SQL'
COPY (
    SELECT payload FROM (
        SELECT key, payload, "offset"
        FROM read_json('topic.jsonl', format = 'newline_delimited',
                       columns = {key: 'VARCHAR', payload: 'VARCHAR', "offset": 'BIGINT'})
        QUALIFY row_number() OVER (PARTITION BY key ORDER BY "offset" DESC) = 1
    ) WHERE payload IS NOT NULL ORDER BY key
) TO 'latest.jsonl' (FORMAT csv, HEADER false, QUOTE '', ESCAPE '');
COPY (FROM read_json('latest.jsonl', format = 'newline_delimited', sample_size = -1))
TO 'latest.parquet' (FORMAT parquet, COMPRESSION zstd);
SQL
mv "$work/latest.parquet" "$out"
