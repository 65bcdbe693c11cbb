from tests.formats.reading import read, refusal


def test_images_are_listed_in_order_without_being_opened(tmp_path):
    for name in ("b.JPG", "cats/a.png", "a.txt", ".hidden.png", ".git/x.png", "__MACOSX/b.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "cats" / "loop").symlink_to(tmp_path)
    (tmp_path / "gone.png").symlink_to(tmp_path / "nowhere")
    assert read(tmp_path) == [
        {"id": name, "data": {"image": str(tmp_path.resolve() / name)}} for name in ("b.JPG", "cats/a.png")
    ]


def test_a_folder_without_images_is_refused(tmp_path):
    assert "no images" in str(refusal(tmp_path))
