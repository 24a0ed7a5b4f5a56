"""The OpenAPI document and a page to read and try it, with nothing fetched from elsewhere."""

from importlib.resources import files
from typing import Any, Literal

from litestar import MediaType, Response, Router, get
from litestar.params import FromPath

from buyagain.service.context import Call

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


@get("/openapi.json")
async def openapi(request: Call) -> dict[str, Any]:
    return request.app.openapi_schema.to_schema()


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
