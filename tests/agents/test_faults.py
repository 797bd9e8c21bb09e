from benchmarks.reliability.faults import FaultRun
from doorstep.local import start_kafka, start_triton
from tests.servers import required
from tests.streaming import Stream


def test_nothing_is_lost_or_counted_twice_through_six_kinds_of_fault(
    bundle_dir, other_bundle_dir, tmp_path
):
    with (
        required(start_kafka()) as kafka,
        required(start_triton(bundle_dir / "triton")) as triton,
        Stream(kafka.address, tmp_path) as stream,
    ):
        found = FaultRun(stream, kafka, triton, (bundle_dir, other_bundle_dir), seed=1).run(3000)
    assert found.pop("re-scores") > 0
    assert min(found.values()) > 10
