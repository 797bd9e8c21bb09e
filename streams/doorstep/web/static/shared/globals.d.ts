// The vendored libraries that load as classic scripts.

declare const maplibregl: typeof import("maplibre-gl");
declare function SwaggerUIBundle(options: object): void;
