"""Requests made from the examples in the service's own OpenAPI description."""

from dataclasses import dataclass

from tests.support.api import ok


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    spec: dict
    schemas: dict

    @property
    def name(self):
        return f"{self.method} {self.path}"

    def _body_schema(self):
        content = self.spec.get("requestBody", {}).get("content", {}).get("application/json")
        return content and self.schemas[content["schema"]["$ref"].rpartition("/")[2]]

    def body_fields(self):
        return (self._body_schema() or {}).get("properties", {}).keys()

    def body(self):
        """None for a route that takes none."""
        if (schema := self._body_schema()) is None:
            return None
        assert "examples" in schema, f"{self.name} has no example"
        return schema["examples"][0]

    def request(self, **values):
        """Arguments for httpx. `values` has the ids that only the service can make."""
        query = {}
        for parameter in self.spec.get("parameters", ()):
            if parameter["required"] and parameter["name"] not in values:
                assert "examples" in parameter["schema"], f"{self.name}: {parameter['name']} has no example"
                values[parameter["name"]] = parameter["schema"]["examples"][0]
            if parameter["required"] and parameter["in"] == "query":
                query[parameter["name"]] = values[parameter["name"]]
        return {
            "method": self.method,
            "url": self.path.format(**values),
            "params": query,
            "json": self.body(),
        }


def operations(http):
    description = ok(http.get("/openapi.json"))
    found = [
        Operation(method.upper(), path, spec, description["components"]["schemas"])
        for path, methods in description["paths"].items()
        for method, spec in methods.items()
    ]
    return {operation.name: operation for operation in found}


def example_pool(http, described):
    """Makes the pool of the examples anew, and returns the ids of a finished job and an open upload."""
    http.delete("/pools/tickets")
    for name in ("PUT /pools/{pool}", "POST /pools/{pool}/snapshots", "POST /pools/{pool}/labels"):
        ok(http.request(**described[name].request()))
    job = ok(http.post("/jobs", json={"pool": "tickets", "strategy": "random", "batch_size": 2}))
    assert ok(http.get(f"/jobs/{job['id']}", params={"wait": 60}))["state"] == "succeeded"
    upload = ok(http.post("/pools/tickets/uploads"))["id"]
    ok(http.request(**described["PUT /pools/{pool}/uploads/{upload}/parts/{number}"].request(upload=upload)))
    return {"id": job["id"], "upload": upload}
