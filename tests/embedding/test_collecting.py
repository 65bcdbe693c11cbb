"""Items that a model abstains on join a pool as its uploaded rows did."""

from tests.support.api import ApiPool, ok
from tests.support.in_process import InProcess


def test_collected_items_follow_the_pools_columns(tmp_path, models):
    with InProcess(tmp_path, embedders=f"{models.folder}/*") as service, service.client() as http:
        pool = ApiPool(http, embedder=models.narrow, holdout_share=0.5)
        rows = [f"t{n},{'ab'[n % 2]} {n},p{n}@example.com,{'xy'[n % 2]}" for n in range(70)]
        table = {
            "content": "\n".join(["Ticket,Message,Email,Team", *rows]),
            "headers": {"Content-Type": "text/csv"},
        }
        names = {"id_column": "Ticket", "text_column": "Message", "label_column": "Team"}
        ok(pool.post("/snapshots", params=names, **table))
        pool.finish(ok(pool.post("/models")))
        items = [
            {"id": "q1", "data": {"Message": "purple", "Email": "q@example.com", "Team": "x", "Other": 1}},
            {"id": "q2", "data": {"text": "green"}},
            {"id": "007", "text": "blue"},
        ]
        answer = ok(pool.post("/predict", {"items": items, "max_error": 0.001, "collect": True}))
        assert answer["collected"] == 3, answer["warnings"]
        stored = {one["id"]: one for one in pool.get("/items", limit=100)["data"]}
        assert stored["t0"]["data"] == {"text": "a 0"}
        assert [stored[one["id"]]["data"] for one in items] == [
            {"text": one} for one in ("purple", "green", "blue")
        ]
        assert stored["q1"]["metadata"].keys() == stored["t0"]["metadata"].keys()
        pool.run_job()
        assert set(pool.take("annotator-1", limit=10)) == {"q1", "q2", "007"}
