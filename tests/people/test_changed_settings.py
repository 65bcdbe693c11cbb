from concurrent.futures import ThreadPoolExecutor, wait

from tests.support.api import ApiPool, blobs, ok


def test_a_poll_that_waits_gets_the_ranking_of_the_new_settings(start_service):
    service = start_service(worker=False)
    with service.client() as http:
        pool = ApiPool(http, auto_select=True, strategy="random", batch_size=20)
        pool.upload(blobs(200))
        service.run_jobs()
        old = pool.take(limit=20)
        ok(pool.patch(holdout_share=0.3))
        assert pool.take(limit=20) == pool.take(limit=20, wait=0.1) == old, "better than nothing"
        with ThreadPoolExecutor() as threads:
            waiting = threads.submit(pool.next, limit=20, wait=60)
            assert not wait([waiting], 0.3).done
            service.run_jobs()
            assert any(item["holdout"] for item in waiting.result()["data"])
