from tests.insights.pools import filled, in_arm, label_round
from tests.support.api import ApiPool, ok, refused


def test_an_item_shows_its_votes_and_history(new_pool):
    pool = filled(new_pool, 3)
    pool.label({"i0": "b"}, "A")
    pool.label({"i0": "c"}, "A")
    ok(pool.post("/review", {"decisions": [{"id": "i0", "label": "a"}], "reviewer": "R"}))
    item = pool.get("/items/detail", item="i0")
    assert (item["label"], item["state"]) == ("a", "labelled")
    assert [tuple(vote.values()) for vote in item["votes"]] == [("A", "c", False), ("R", "a", True)]
    assert [(one["label"], one["current"]) for one in item["history"]] == [
        ("a", True),
        ("c", True),
        ("b", False),
    ]
    refused(pool.http.get(f"{pool.path}/items/detail", params={"item": "i9"}), 422, "unknown_item")


def test_offered_items_come_first_and_lose_labels_only_if_asked(new_pool):
    pool = filled(new_pool, 30, max_skips=1)
    pool.label({"i5": "a", "i6": "a"}, "A")
    pool.act("skip", "A", "i7")
    refused(pool.post("/offers", {"ids": ["i7", "i5"]}), 409, "already_labelled")
    assert pool.labels() == {"i5": "a", "i6": "a"}
    assert ok(pool.post("/offers", {"ids": ["i7", "i5", "i9"], "relabel": True})) == {
        "offered": 3,
        "withdrawn": 1,
    }
    pool.run_job(strategy="random", batch_size=5)
    assert pool.take("A", 3) == ["i7", "i5", "i9"]
    assert pool.labels() == {"i6": "a"}
    assert [one["label"] for one in pool.get("/items/detail", item="i5")["history"]] == [None, "a"]


def test_an_item_of_the_holdout_stays_in_it_when_it_is_offered_again(new_pool):
    pool = filled(new_pool, 60, holdout_share=0.3, batch_size=20)
    item = in_arm(label_round(pool, 20), "holdout")[0]
    ok(pool.post("/suggestions", {"source": "rules", "suggestions": [{"id": item, "label": "a"}]}))
    ok(pool.post("/offers", {"ids": [item], "relabel": True}))
    (offered,) = pool.next("A")["data"]
    assert (offered["id"], offered["holdout"], offered["suggestion"]) == (item, True, None)
    pool.label({item: "a"}, "A")
    assert pool.get("/items/detail", item=item)["origin"]["arm"] == "holdout"


def test_an_annotator_sees_only_their_own_answers(start_service):
    service = start_service(admin_key="the-admin-key-of-this-test")
    with service.client() as admin:
        pool = filled(lambda **settings: ApiPool(admin, **settings), 5)
        pool.label({"i0": "a", "i1": "b"}, "B")
        pool.label({"i0": "c", "i2": "c", "i3": "c"}, "A")
        pool.label({"i2": "a", "i3": None}, "A")
        ok(pool.post("/review", {"decisions": [{"id": "i2", "label": "b"}], "reviewer": "R"}))

        def get(path, secret, **query):
            return admin.get(pool.path + path, params=query, headers={"Authorization": f"Bearer {secret}"})

        own, shared = (
            ok(admin.post("/keys", json={"name": "A", "scopes": ["annotate"], "annotator": name}))["secret"]
            for name in ("A", None)
        )
        first = ok(get("/answers", own, annotator="A", limit=1))
        rest = ok(get("/answers", own, annotator="A", cursor=first["next_cursor"]))
        assert [(one["id"], one["label"]) for one in first["data"] + rest["data"]] == [
            ("i2", "a"),
            ("i0", "c"),
        ]
        refused(get("/answers", own, annotator="B"), 403, "wrong_annotator")
        refused(get("/answers", shared, annotator="B"), 403, "missing_scope")
        for path in ("/items", "/groups", "/export", "/labels", "/labels/history", "/map", "/review"):
            refused(get(path, own), 403, "missing_scope")
        refused(get("/items/detail", own, item="i0"), 403, "missing_scope")
