"""The OpenAPI document and a page to read and try it, with nothing fetched from elsewhere."""

from importlib.resources import files
from typing import Any, Literal

from litestar import MediaType, Response, Router, get
from litestar.params import FromPath
from litestar.response import Redirect

from buyagain.service.context import ServiceRequest, context_of
from buyagain.service.routes.api_texts import FIELDS, INTRODUCTION, examples

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>buyagain API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="docs/swagger-ui.css">
<div id="api"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script>
const allowTryItOutFor = () => (state, path) => !path.includes("/webhooks/");
SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#api",
  validatorUrl: null,
  plugins: [() => ({statePlugins: {spec: {wrapSelectors: {allowTryItOutFor}}}})],
});
</script>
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


@get("/openapi.json")
async def openapi(request: ServiceRequest) -> dict[str, Any]:
    document = request.app.openapi_schema.to_schema()
    document["info"]["description"] = INTRODUCTION
    bodies, values = examples(context_of(request).recommender)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("400", None)  # Litestar's own form, which we do not use
            operation["responses"]["default"] = FAILURE
            if body := operation.get("requestBody"):
                body["content"][MediaType.JSON]["example"] = bodies[path]
            for parameter in operation.get("parameters", ()):
                _describe(parameter["name"], parameter)
                if parameter["name"] in values:
                    parameter["example"] = values[parameter["name"]]
    for schema in document["components"]["schemas"].values():
        for name, field in schema["properties"].items():
            _describe(name, field)
    return document


def _describe(name: str, field: dict[str, Any]) -> None:
    # An optional field has its own description on one of its alternatives.
    own = (one["description"] for one in (field, *field.get("oneOf", ())) if "description" in one)
    if description := next(own, FIELDS.get(name)):
        field["description"] = description


@get("/docs", media_type=MediaType.HTML)
async def page(request: ServiceRequest) -> Response[str]:
    # The page's links are relative, so that it works under any prefix of a proxy.
    if request.scope["raw_path"].endswith(b"/"):
        return Redirect("../docs")
    return Response(PAGE, media_type=MediaType.HTML)


@get("/docs/{name:str}", sync_to_thread=True)
def asset(name: FromPath[Literal["swagger-ui.css", "swagger-ui-bundle.js"]]) -> Response[bytes]:
    return Response(
        (files("swagger_ui") / "static" / name).read_bytes(),
        media_type="text/css" if name.endswith(".css") else "text/javascript",
    )


router = Router("/v1", route_handlers=[openapi, page, asset], include_in_schema=False)
