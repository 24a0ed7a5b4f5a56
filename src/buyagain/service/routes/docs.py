"""The OpenAPI document and a page to read and try it, with nothing fetched from elsewhere."""

from importlib.resources import files
from typing import Any, Literal

from litestar import MediaType, Response, Router, get
from litestar.params import FromPath

from buyagain.service.context import ServiceRequest

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>buyagain API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="api"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script>SwaggerUIBundle({url: "openapi.json", dom_id: "#api", validatorUrl: null})</script>
</html>
"""

FAILURE = {
    "description": "400 a bad value, 401 no good key or token, 403 not this token's to do, "
    "404 an unknown product, 413 too large, 503 the database is down.",
    "content": {
        "application/json": {
            "schema": {
                "type": "object",
                "required": ["status_code", "detail"],
                "properties": {"status_code": {"type": "integer"}, "detail": {"type": "string"}},
            }
        }
    },
}
# Left to itself the page would fill in both `customer` and `history`, which is refused.
EXAMPLES = {
    "/v1/recommendations": {"history": [{"product": "P00001", "date": "2025-03-31"}], "k": 5},
    "/v1/due": {"customer": "C000001", "within": 14},
    "/v1/batch": {"requests": [{"customer": "C000001"}, {"customer": "C000002", "mode": "basket"}]},
}


@get("/openapi.json")
async def openapi(request: ServiceRequest) -> dict[str, Any]:
    document = request.app.openapi_schema.to_schema()
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("400", None)  # Litestar's own form, which we do not use
            operation["responses"]["default"] = FAILURE
    for path, example in EXAMPLES.items():
        document["paths"][path]["post"]["requestBody"]["content"][MediaType.JSON]["example"] = (
            example
        )
    return document


@get("/docs", media_type=MediaType.HTML)
async def page() -> str:
    return PAGE


@get("/docs/{name:str}", sync_to_thread=True)
def asset(name: FromPath[Literal["swagger-ui.css", "swagger-ui-bundle.js"]]) -> Response[bytes]:
    return Response(
        (files("swagger_ui") / "static" / name).read_bytes(),
        media_type="text/css" if name.endswith(".css") else "text/javascript",
    )


router = Router("/v1", route_handlers=[openapi, page, asset], include_in_schema=False)
