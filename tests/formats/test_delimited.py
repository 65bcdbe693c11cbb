import pytest

from nextpick.formats.limits import Limits
from tests.formats.reading import read, refusal, text_file

CLEAN = "id,label,x,y,zip\n007,NA,1.5,1200,01234\nb,,-0.25,,99999\n"
ITEMS = [
    {"id": "007", "label": "NA", "metadata": {"zip": "01234"}, "features": {"x": 1.5, "y": 1200}},
    {"id": "b", "metadata": {"zip": "99999"}, "features": {"x": -0.25}},
]


@pytest.fixture
def write(tmp_path):
    return lambda text, encoding="utf-8": text_file(tmp_path / "items.csv", text, encoding)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace("NA", '"NA"'),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        CLEAN.replace("id,label", " ID ,Label"),
        CLEAN.replace("1200", '"1,200"').replace("-0.25,", "−2.5e-1,n/a"),
        "Survey, March\nExported,2024\n\n" + CLEAN,
        "Survey,,,,\n" + CLEAN,
        CLEAN.replace("zip\n", "zip\n,,-,-,\n"),
        CLEAN.replace("b,", "id,label,x,y,zip\nb,"),
    ],
)
def test_saved_forms_give_the_clean_result(write, text):
    assert read(write(text)) == ITEMS


def test_text_is_kept_as_written_and_numbers_beside_it_are_metadata(write):
    path = write('id,text,year,tags,label\na," say ""hi"",\r\nplease",2020,"1,2","[""x""]"\nb,NA,,3\n')
    assert read(path) == [
        {
            "id": "a",
            "data": {"text": ' say "hi",\r\nplease'},
            "metadata": {"year": 2020, "tags": "1,2"},
            "label": '["x"]',
        },
        {"id": "b", "data": {"text": "NA"}, "metadata": {"tags": "3"}},
    ]


def test_one_column_of_text_is_never_split(write):
    items = read(write('text\nyes, please; now\n"a, b"\n'), number_rows=True)
    assert items == [{"id": "0", "data": {"text": "yes, please; now"}}, {"id": "1", "data": {"text": "a, b"}}]


@pytest.mark.parametrize("cell", ["[0.5, 2]", "[0.5  2. ]", "0.5,2", "0.5 2e0", "0,5 2", "0,5;2", "(0.5, 2)"])
def test_vectors_in_a_cell(write, cell):
    assert read(write(f'id,embedding\na,"{cell}"\n')) == [{"id": "a", "embedding": [0.5, 2]}]


@pytest.mark.parametrize(
    ("text", "flag", "options", "item"),
    [
        ("id;x\na;1,234\n", "--decimal", {"decimal": ","}, {"features": {"x": 1.234}}),
        ("id;x\na;1.234\n", "--decimal", {"decimal": ","}, {"features": {"x": 1234}}),
        ("key,id2\na,x\n", "--id-column", {"id_column": "KEY"}, {"metadata": {"id2": "x"}}),
        ("a,1\n", "--header-row", {"header_row": 0, "id_column": "1"}, {"features": {"2": 1}}),
        ("by,me\nid,x\na,1\n", "--header-row", {"header_row": 2}, {"features": {"x": 1}}),
        ("id,x;id\na,b;c\n", "--delimiter", {"delimiter": ","}, {"metadata": {"x;id": "b;c"}}),
        ('id\tlabel\na\t"b" c\n', "--quote", {"quote": "none"}, {"label": '"b" c'}),
        (
            "id,x,y\na,1,5%\n",
            "--feature-columns",
            {"feature_columns": "x"},
            {"features": {"x": 1}, "metadata": {"y": "5%"}},
        ),
    ],
)
def test_the_option_that_a_message_names_settles_it(write, text, flag, options, item):
    assert flag in str(refusal(write(text)))
    assert read(write(text), **options) == [{"id": "a"} | item]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(write, encoding):
    path = write("id,label\na,café\n", encoding)
    assert "--encoding" in str(refusal(path))
    assert read(path, encoding=encoding) == [{"id": "a", "label": "café"}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,x\na,1\nb,2\nc,about 3\n", "Row 4, column 'x': 'about 3'"),
        ("id,score\na,high\n", "Row 2, column 'score'"),
        ("id,x\na,1\nb,2\nTotal,3\n", "totals"),
        ("id,text\na,b\nc,d\ne,one, two\n", "row 4"),
        ("id,text,x\na,b,1\nc,d,2\ne,cut of", "row 4"),
        ('id,text\na,"cut of', "Row 2 has a quotation mark"),
        ("id,Label,label\na,b,c\n", "2 columns are named"),
        ("id,text\n\n,b\n", "row 3 is missing"),
        ("id,embedding\na,[1 ... 2]\n", "Item 'a': embedding"),
        ("id,data\na,hello\n", "Item 'a': data is not valid JSON"),
    ],
)
def test_faults_are_located(write, text, cause):
    assert cause in str(refusal(write(text)))


def test_a_column_is_judged_over_the_whole_file(write, monkeypatch):
    monkeypatch.setattr("nextpick.formats.delimited.BATCH_ITEMS", 1)
    items = read(write("id;x;code\na;1,234;1\nb;0,5;02\n"))
    assert [(item["features"]["x"], item["metadata"]["code"]) for item in items] == [
        (1.234, "1"),
        (0.5, "02"),
    ]


def test_an_open_quote_cannot_swallow_the_file(write):
    path = write('id,text\na,"' + "line\n" * 1000)
    assert refusal(path, limits=Limits(item_bytes=1000)).code == "limit_exceeded"


def test_long_names_and_dates_above_numbers_are_a_header(tmp_path):
    path = text_file(
        tmp_path / "x.csv", "what did you like,2024-01-01\nthe sea and sun,1\nnot much at all,2\n"
    )
    assert len(read(path, number_rows=True)) == 2


def test_the_row_names_that_r_writes_have_no_heading(tmp_path):
    path = text_file(tmp_path / "x.tsv", '"id"\t"text"\n"1"\t7\t"a"\n"2"\t8\t"b"\n')
    assert [(item["id"], item["data"]["text"]) for item in read(path)] == [("7", "a"), ("8", "b")]


def test_a_feature_column_may_have_a_comma_in_its_name(tmp_path):
    path = text_file(tmp_path / "rows.csv", 'id,"size, cm",weight,age\na,1.5,2,3\n')
    (item,) = read(path, feature_columns="size, cm,age")
    assert item["features"] == {"size, cm": 1.5, "age": 3}
