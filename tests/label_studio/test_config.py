"""Reading a labelling interface, which needs no Label Studio."""

from contextlib import closing

import pytest

from nextpick.connectors.label_studio.api import LabelStudio, LabelStudioError
from nextpick.connectors.label_studio.config import find_control

TWO_TAGS = """<View>
  <Text name="text" value="$subject: $mail.body"/>
  <View><Choices name="mood" toName="text" choice="single-radio"><Choice value="calm"/></Choices></View>
  <Labels name="names" toName="text"><Label value="Person"/></Labels>
  <Choices name="sure" toName="text" perRegion="true"><Choice value="yes"/></Choices>
  <TextArea name="note" toName="text"/>
</View>"""


def test_one_of_several_tags_has_to_be_named():
    for name in (None, "note"):
        with pytest.raises(LabelStudioError, match=r"--control: mood, names\.$"):
            find_control(TWO_TAGS, name)
    control = find_control(TWO_TAGS, "mood")
    assert (control.task, control.classes) == ("classification", ["calm"])
    assert control.label([{"from_name": "note", "value": {"text": ["hm"]}}]) is None


def test_the_text_is_what_annotators_are_shown():
    control = find_control(TWO_TAGS, "names")
    assert control.shown({"subject": 7, "mail": {"body": "costs $subject"}}) == "7: costs $subject"
    assert control.shown({"mail": "flat"}) == ": "


@pytest.mark.parametrize(
    "shown", ['<Audio name="a" value="$a"/>', '<Text name="a" value="$a" valueType="url"/>']
)
def test_other_interfaces_are_refused(shown):
    with pytest.raises(LabelStudioError, match="has none of"):
        find_control(f'<View>{shown}<Choices name="c" toName="a"/></View>', None)


@pytest.mark.parametrize(
    ("named", "fetched"),
    [
        ("/data/upload/1/a b..png", "data/upload/1/a%20b..png"),
        ("https://public.invalid/other/data/local-files/?d=a.png", "data/local-files/?d=a.png"),
        ("http://localhost:8080/tasks/7/presign/?fileuri=czM=", "tasks/7/presign/?fileuri=czM="),
        ("/ls/tasks/7/resolve/?fileuri=czM=", "tasks/7/resolve/?fileuri=czM="),
        ("https://images.invalid/a.png?from=/data/upload/1", None),
        ("s3://bucket/data/upload/1/a.png", None),
        ("/data/upload/%2E%2E/%2E%2E/api/users/", None),
    ],
)
def test_its_files_are_known_by_their_path(named, fetched):
    with closing(LabelStudio("http://studio.invalid/ls/projects/1", "token", 1)) as studio:
        assert studio.own_file(named) == (fetched and f"http://studio.invalid/ls/{fetched}")


def test_a_rectangle_ends_at_the_edge_of_the_image():
    control = find_control(
        '<View><Image name="i" value="$i"/><RectangleLabels name="r" toName="i"/></View>', None
    )
    value = {"x": -10, "y": 90, "width": 30, "height": 20, "rectanglelabels": ["cell"]}
    (box,) = control.label([{"from_name": "r", "value": value}])
    assert box == {"x": 0, "y": 90, "width": 20, "height": 10, "label": "cell"}
