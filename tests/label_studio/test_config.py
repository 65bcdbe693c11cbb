"""Reading a labelling interface, which needs no Label Studio."""

import pytest

from nextpick.connectors.label_studio.api import LabelStudioError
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
