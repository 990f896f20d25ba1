import io
import unicodedata

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from imgattr_dist import InputError
from imgattr_dist.learning.labels import LabelColumns, read_labels
from imgattr_dist.learning.sheets.writer import csv_bytes, table_csv_bytes

IMAGES = ["a/007.jpg", "a/7.jpg", "a/NA.png", "b/café noir.JPG"]
CLEAN = "image,score\na/007.jpg,1.5\na/7.jpg,0.12\na/NA.png,-3\nb/café noir.JPG,1200\n"
EXPECTED = dict(zip(IMAGES, [1.5, 0.12, -3, 1200], strict=True))
ROWS = [["image", "score"], *map(list, EXPECTED.items())]


@pytest.fixture
def read(tmp_path):
    def read(content, images=IMAGES, **columns):
        (tmp_path / "labels").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_labels(tmp_path / "labels", LabelColumns(**{"target": "score"} | columns), images)

    return read


def scores(labels, images=IMAGES):
    return {images[position]: value for position, value in zip(labels.images, labels.observed[:, 0], strict=True)}


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [["Ratings, spring"], [], *ROWS]:
        sheet.append([None, *row])
    book.save(file)
    return file.getvalue()


def parquet():
    file = io.BytesIO()
    pq.write_table(pa.table({"image": IMAGES, "score": list(EXPECTED.values())}), file)
    return file.getvalue()


SAVED = {
    "clean": CLEAN,
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows": CLEAN.encode("cp1252"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": "sep=;\nimage;score\n007;1,5\n7;0,12\nNA;-3\ncafé noir;1.200\n",
    "title and gaps": f"Ratings, spring\n\n,\n{CLEAN}\n,\n",
    "other header": CLEAN.replace("image,score", " Image , SCORE "),
    "decomposed accent": unicodedata.normalize("NFD", CLEAN),
    "file names": CLEAN.replace("a/", "").replace("b/", ""),
    "urls": CLEAN.replace("\na/", "\nhttps://x.example/i/a/").replace(
        "b/café noir.JPG", "s3://i/b/caf%C3%A9%20noir.JPG?v=2"
    ),
    "foreign folders": CLEAN.replace("\na/", "\n/cdn/x/").replace("\nb/", "\n/cdn/y/"),
    "windows paths": CLEAN.replace("\na/", "\nC:\\photos\\a\\").replace("noir.JPG", "NOIR.jpg"),
    "money": 'image,score\n007,$1.50\n7,0.12 €\nNA,(3)\ncafé noir,"1,200.00"\n',
    "percent": "image,score\n007,150%\n7,12 %\nNA,\u2212300%\ncafé noir,120 000%\n",
    "several ratings": CLEAN.replace("a/007.jpg,1.5", "a/007.jpg,1\n007,2\n007.jpg,n/a"),
    "excel": workbook(),
    "parquet": parquet(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_sheet_as_people_save_it_gives_the_clean_result(read, form):
    assert scores(read(SAVED[form])) == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("image,score\n", "no rows"),
        ("file,score\n7,1\n", "no column 'image'.*--key"),
        ("image,scores\n7,1\n", "no column 'score'; did you mean 'scores'"),
        ("image,score,score\n7,1,2\n", "2 columns called"),
        ("image,score\n7,1\n007,2\nNA,high\n", "row 4: 'high'.*not a number"),
        ("image,score\n7,1,5\n", "row 2: 3 cells"),
        ("image\tscore\n7\t1,234\n", "row 2: '1,234'.*ambiguous"),
        ("image;score\n7;1,5\n007;2,5\nNA;3.5\n", "row 4: '3.5'"),
        ("image,score\n7,12%\n007,12\n", "row 3: '12' has no % sign"),
        ("image,score\n1.2E+15,1\n", "row 2: the key 1.2E"),
        ('image,score\n7,1\n"007,2\nNA,3\n7,4\n', "row 3: .*quotation mark"),
        ("image,score\n7,good\n7,bad\n", "row 3: .*equally often"),
        ("image,score\nother,1\n", "no row.*row 2: other"),
        (b"PK\3\4 cut off", "cannot be read"),
    ],
)
def test_what_is_wrong_or_ambiguous_names_the_row_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_unmatched_and_ambiguous_keys_are_counted_and_never_guessed(read):
    images = ["2.jpg", "cats/1.jpg", "cats/3.jpg", "dogs/1.jpg"]
    labels = read("image,score\n1.jpg,1\ncats/1.jpg,2\ndogs/3.jpg,3\n2.jpg,4\nbirds/2.jpg,5\n", images)
    assert scores(labels, images) == {"cats/1.jpg": 2, "2.jpg": 4}
    unmatched, ambiguous = labels.left_out
    assert unmatched.examples == ["row 4: dogs/3.jpg", "row 6: birds/2.jpg"]
    assert ambiguous.examples == ["row 2: 1.jpg could be cats/1.jpg or dogs/1.jpg"]


def test_ids_that_a_spreadsheet_turned_into_numbers(read):
    images = ["001.jpg", "002.jpg", "100.jpg"]
    assert scores(read("image,score\n1,5\n2.0,6\n100,7\n", images), images) == dict(zip(images, [5, 6, 7], strict=True))
    assert scores(read("image,score\n001,5\n2,6\n", images), images) == {"001.jpg": 5}


def test_a_key_pattern_gives_a_product_s_images_one_label_and_one_group(read):
    images = ["SKU1/a.jpg", "SKU1/b.jpg", "SKU2/a.jpg"]
    labels = read("sku,score\nsku1,4\nSKU2,9\n", images, key="sku", key_pattern="^([^/]+)/")
    assert list(scores(labels, images).values()) == [4, 4, 9]
    assert labels.links[0][1].tolist() == [0, 0, 1]


def test_a_group_merged_over_several_rows_holds_for_all_of_them(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [["image", "score", "shoot"], ["007", 1, "May"], [7, 2], ["NA", 3]]:
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.save(file)
    assert read(file.getvalue(), group="shoot").links[1][0].tolist() == [0, 1]


def test_rates_are_pooled_by_their_weights(read):
    labels = read("image,score,views\n7,0.1,900\n7,0.5,100\nNA,0.9,0\n", weight="views")
    assert scores(labels) == {"a/7.jpg": pytest.approx(0.14)} and labels.weights.tolist() == [1000]


def test_classes_ignore_letter_case_and_votes_become_shares(read):
    labels = read("image,score\n7,Good\n007,good \nNA,NA\n")
    assert (labels.kind, [name.lower() for name in labels.outcomes]) == ("classes", ["good", "na"])
    votes = read("image,joy,fear\n007,3,1\n7,,2\nNA,0,0\n", target="joy,fear")
    np.testing.assert_allclose(votes.observed, [[0.75, 0.25], [0, 1]])


def test_text_never_becomes_a_formula():
    assert csv_bytes([["=1+1", "-a", -1.5, None]]) == b"'=1+1,'-a,-1.5,\r\n"
    assert (
        table_csv_bytes(pa.table({"@x": ["+cmd", None], "y": [-1, 2]}), header=True) == b'"\'@x","y"\n"\'+cmd",-1\n,2\n'
    )
