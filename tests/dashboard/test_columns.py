"""The column check shows and corrects what the service has stored."""

from playwright.sync_api import expect

from tests.cli.test_columns import loans
from tests.dashboard.test_project import drop_file, items
from tests.embedding.tiny import noise, saved

MAILS = "Subject,Body,Team\n" + "".join(
    f"Order {n},Where has the parcel with number {n} gone,{('post', 'todo')[n % 2]}\n" for n in range(12)
)


def use_of(visit, name):
    return visit.page.get_by_label(f"Use of {name}")


def test_another_browser_reads_a_file_as_the_first_did(visit, new_visit, new_pool):
    pool = new_pool(embedder=None)
    visit.allow_errors("422")
    visit.open(f"#{pool.path}/items")
    drop_file(visit, "mails.csv", MAILS)
    visit.sees("learns from “Subject”, “Body”.")
    use_of(visit, "Subject").select_option("Only shown")
    visit.sees("learns from “Body”.")
    use_of(visit, "Team").select_option("Its label")
    visit.click("Say what it means")
    visit.agree("No label")
    visit.sees("12 new items · 6 labels")
    visit.click("Add the items")
    visit.sees("Added 12 items")
    assert items(pool)["1"]["data"] == {
        "Subject": "Order 1",
        "text": "Where has the parcel with number 1 gone",
    }

    other = new_visit()
    other.open(f"#{pool.path}/items")
    drop_file(other, "again.csv", MAILS.replace("todo", "").replace("0 gone,post", "0 gone,sales"))
    other.sees("0 new items · 12 that the pool has already")
    expect(use_of(other, "Subject")).to_have_value("shown")
    other.page.get_by_label("Take the file's label for the 2 items").check()
    other.click("Add the items")
    other.sees("took 2 labels")
    assert (pool.labels()["0"], pool.labels()["2"]) == ("sales", "post")


def test_the_columns_are_corrected_without_a_file(visit, new_pool):
    pool = new_pool()
    pool.post("/snapshots", content=loans(Paid=str.upper), headers={"Content-Type": "text/csv"})
    visit.open(f"#{pool.path}/items")
    visit.sees("Is it the label?")
    use_of(visit, "Outcome").select_option("Its label")
    visit.click("Save the columns")
    visit.sees("Saved, with 60 labels.")
    visit.sees("It gives the label away.")
    use_of(visit, "Paid").select_option("Not used")
    visit.click("Save the columns")
    visit.sees("learns from “Age”, “Income”, “Region”.")
    assert len(pool.labels()) == 60


def test_tiff_images_are_taken(visit, new_pool, tmp_path):
    pool = new_pool(embedder=None)
    visit.allow_errors("422")
    (tmp_path / "scan.tif").write_bytes(saved(noise(0, (1280, 400)), "TIFF"))
    (tmp_path / "broken.tiff").write_bytes(b"no image")
    visit.open(f"#{pool.path}/items")
    visit.page.get_by_label("Folder", exact=True).set_input_files(tmp_path)
    visit.click("Add 2 images")
    visit.sees("1 image could not be read, such as broken.tiff")
    data = items(pool)["scan.tif"]["data"]
    assert (data["image"][:15], data["image_width"]) == ("data:image/jpeg", 1280)
