import math

import data_fixtures as make
import pytest
from data_fixtures import class_names, put, tree

from gen_da.data import limits, open_set, write_table
from gen_da.data.tables import read_table
from gen_da.errors import InputError
from gen_da.sample import LabelSpace
from gen_da.settings import Settings
from gen_da.stages.inspect import inspect


@pytest.fixture
def table(tmp_path):
    tree(tmp_path, {"images/a 1.png": 0, "images/sub/b.png": 1})
    return lambda text, **options: open_set(put(tmp_path / "labels.csv", text).parent, **options)


@pytest.mark.parametrize(
    "text",
    [
        "file,label\na 1.png,cat\nsub/b.png,dog\n",
        "\ufeffFile;LABEL\r\n\r\nsub\\b.png;dog\r\n;\r\nA 1.PNG;cat\r\n",
        "sep=;\nMy labels, 2nd go;;\n\nlabel;Image ID;\ncat;a 1;\ndog;sub/b;\n",
        'file\tclass\n"images/a 1.png"\t cat \nimages/sub/b.png\tdog\nimages/sub/b.png\tdog',
        ",photo,animal\n0,a 1.png,cat\n1,sub/b.png,dog\n",
        "a 1.png,cat\nsub/b.png,dog\n",
        "file,label\nC:\\sets\\a 1.png,cat\n/home/someone/sub/b.png,dog\n",
    ],
)
def test_tables_as_people_save_them(table, text):
    images = table(text)
    assert (images.names, class_names(images)) == (["a 1.png", "sub/b.png"], ["cat", "dog"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,label\na 1.png,cat\n", r"b\.png has no label"),
        ("file,label\na 1.png,cat\nsub/b.png,\n", "line 3: 'sub/b.png' has no label"),
        ("file,label\na 1.png,x\nsub/b.png,x\nc.png,x\n", "line 4: there is no image 'c.png'"),
        ("file,label\na 1.png,x\nsub/b.png,x\na 1.png,y\n", "lines 2 and 4"),
        ("file,pitch,yaw\na 1.png,12,-5\nsub/b.png,0,0\n", "line 2: pitch is 12.*degrees"),
        ("file,pitch,yaw\na 1.png,0,1,0,2\nsub/b.png,0,0\n", "line 2 has more cells"),
        ("file,pitch,yaw\na 1.png,nan,0\nsub/b.png,0,0\n", "'nan', which is not a number"),
        ('file,mass\na 1.png,"1,234"\nsub/b.png,5\n', "'1,234' may be a fraction or thousands"),
        ("file;mass\na 1.png;1.234\nsub/b.png;5\n", "'1.234' may be a fraction or thousands"),
        ("file,label\na 1.png,Cat\nsub/b.png,cat\n", "'Cat' and sub/b.png has 'cat'"),
        ("file,label\na 1.png,cat.\nsub/b.png,cat\n", "Spell them alike"),
        ("file,mass,age\na 1.png,n/a,1\nsub/b.png,5,2\n", "mass is 'n/a'"),
        ("file,colour,shape\na 1.png,red,box\nsub/b.png,red,box\n", "call the column of classes 'label'"),
        ("file,label\na 1.png,caf\xe9\n".encode("cp1252"), "not UTF-8"),
        ("", "names no image files"),
    ],
)
def test_tables_that_cannot_be_trusted(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text)


def test_gaze(tmp_path):
    images = open_set(make.gaze_table(tmp_path))
    assert images.labels == LabelSpace("gaze", columns=("pitch", "yaw"), pose=True)
    assert (images[0].vector.tolist(), images[0].pose.tolist()) == ([0.25, -0.5], [0, 0.125])


def test_degrees_where_the_header_says_so(table):
    images = table("file,Yaw (deg),Pitch (deg)\na 1.png,90,-45\nsub/b.png,0,0")
    assert images[0].vector.tolist() == pytest.approx([-math.pi / 4, math.pi / 2])


def test_the_task_settles_whole_numbers(table):
    text = "file,{}\na 1.png,10.0\nsub/b.png,2.0\n"
    assert table(text.format("label")).labels.classes == ("2", "10")
    assert table(text.format("label"), task="regression")[0].vector.tolist() == [10]
    assert table(text.format("age")).labels == LabelSpace("regression", columns=("age",))
    assert class_names(table(text.format("age"), task="classification")) == ["10", "2"]
    with pytest.raises(InputError, match="has classification labels, and task=gaze"):
        table(text.format("label"), task="gaze")


def test_a_split_column(tmp_path):
    assert open_set(make.split_column(tmp_path)).names == ["a.jpg", "c.png"]
    assert open_set(tmp_path, "test").names == ["b.png"]


def test_list_files(tmp_path):
    images = open_set(make.list_file(tmp_path / "classes"))
    assert dict(zip(images.names, class_names(images), strict=True)) == {"b.png": "10", "my a.jpg": "3"}
    assert [sample.mask[0, :2].tolist() for sample in open_set(make.mask_list(tmp_path))] == [[0, 1], [2, 255]]
    assert open_set(put(tmp_path / "bare.txt", "# images\nx/b.png\n")).labels.task is None


def test_written_text_is_never_a_formula_and_reads_back(tmp_path):
    names = ["cat", "=1+1", "-x", "'=quoted", "@a", 'a,"b"', "-1"]
    write_table(tmp_path / "p.csv", ["file", "label", "confidence"], [["a.png", name, -0.5] for name in names])
    assert (tmp_path / "p.csv").read_text().splitlines()[1:3] == ["a.png,cat,-0.5", "a.png,'=1+1,-0.5"]
    assert [row[1] for row in read_table(tmp_path / "p.csv").rows.values()] == names


def test_oversized_files_are_refused(table, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", limits.MB)
    with pytest.raises(InputError, match="larger than the limit of 1 MB"):
        table(" " * (limits.MB + 1))


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("range: [1, 3]", ["cat/deep/a.png", "dog/a.jpg"]),
        ("range: [3, null]", ["dog/a.png"]),
        ("Range: [3]", ["dog/a.png"]),
        ("include: dog\nexclude: ['*.jpg']", ["dog/a.png"]),
        ("include: 'cat\\*'\nrange: [1, ~]", ["cat/deep/a.png"]),
    ],
)
def test_a_description_selects_images(tmp_path, text, names):
    make.class_folders(tmp_path / "data/2024")
    assert open_set(put(tmp_path / "sets/a.yaml", f"\ufeffpath: ..\\data\\2024\r\n{text}")).names == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clases: [a]", "Unknown key 'clases'. Did you mean 'classes'"),
        ("path: gone", "gone, which does not exist"),
        ("range: [5, 2]", "'range'.*first number"),
        ("range: [50, 60]", "'range' leaves none of the 3"),
        ("window: wide", "'window' cannot hold 'wide'"),
        ("split: tset", "Did you mean 'test'"),
        ("range: [0, 1]\nrange: [1, 2]", "'range' is given twice"),
        ('path: "C:\\data"', "without double quotes"),
        ("images: ../elsewhere", "below 'path'"),
        ("classes: [a, b]", "has the label '.', which is not among"),
    ],
)
def test_wrong_descriptions(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        open_set(put(make.mnist(tmp_path) / "set.yaml", text))


def test_a_description_names_and_maps_classes(tmp_path):
    text = "label_map: {5: 1, 0: 0}\nclasses: [even, odd]"
    assert class_names(open_set(put(make.mnist(tmp_path) / "set.yaml", text))) == ["odd", "even"]
    assert class_names(open_set(put(tmp_path / "set.yaml", "split: test"), "train")) == ["7", "2"]


def test_relabelling_classes_and_columns(tmp_path, table):
    values = table("file,x,y\na 1.png,1,2\nsub/b.png,3,4")
    assert values.relabel(LabelSpace("regression", columns=("y", "x")))[0].vector.tolist() == [2, 1]
    pets = open_set(make.class_folders(tmp_path / "pets"))
    other = pets.relabel(LabelSpace("classification", ("dog", "eel", "cat")))
    assert [int(sample.label) for sample in other] == [2, 2, 0, 0]
    assert other.digest != pets.digest
    with pytest.raises(InputError, match=r"'dog'.*not among"):
        pets.relabel(LabelSpace("classification", ("cat", "eel")))
    with pytest.raises(InputError, match="classification labels, where regression"):
        pets.relabel(values.labels)


def test_inspect_shows_the_set_and_every_problem(tmp_path, capsys):
    tree(tmp_path, {"[red]/a.png": 0, "dog/a.png": 1, "dog/b.png": 2, "dog/c.png": 3})
    inspect(Settings(source=tmp_path), None)
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("class folders", "8x6 (4)", "RGB uint8", "[red]  25.00%"))
    tree(tmp_path, {"dog/x.png": b"", "dog/y.png": b"?"})
    with pytest.raises(InputError, match="2 problems"):
        inspect(Settings(source=tmp_path), None)
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("6, of which 4 usable", "x.png", "y.png"))
