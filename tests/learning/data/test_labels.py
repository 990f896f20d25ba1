import io
import unicodedata
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from imgattr_dist import InputError
from imgattr_dist.options import TrainOptions
from imgattr_dist.sheets import sheet
from tests.support.clicks import labels_in

IMAGES = ["a/007.jpg", "a/7.jpg", "a/NA.png", "b/café noir.JPG"]
CLEAN = "image,score\na/007.jpg,1.5\na/7.jpg,0.12\na/NA.png,-3\nb/café noir.JPG,1200\n"
EXPECTED = dict(zip(IMAGES, [1.5, 0.12, -3, 1200], strict=True))
ROWS = [["image", "score"], *map(list, EXPECTED.items())]


@pytest.fixture
def read(tmp_path):
    def read(content, images=IMAGES, source="/data/images", **columns):
        (tmp_path / "labels").write_bytes(content.encode() if isinstance(content, str) else content)
        return labels_in(
            TrainOptions("store", tmp_path / "labels", "run", **{"target": "score"} | columns), images, source
        )

    return read


def scores(labels, images=IMAGES):
    return {images[position]: value for position, value in zip(labels.images, labels.observed[:, 0], strict=True)}


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Read me first"])
    second = book.create_sheet()
    for row in [["Ratings, spring"], [], *ROWS]:
        second.append([None, *row])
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
    "one flat export": CLEAN.replace("\na/", "\n/cdn/x/").replace("\nb/", "\n/cdn/x/"),
    "windows paths": CLEAN.replace("\na/", "\nC:\\photos\\a\\").replace("noir.JPG", "NOIR.jpg"),
    "money": 'image,score\n007,$1.50\n7,0.12 €\nNA,(3)\ncafé noir,"1,200.00"\n',
    "percent": "image,score\n007,150%\n7,12 %\nNA,\u2212300%\ncafé noir,120 000%\n",
    "several ratings": CLEAN.replace("a/007.jpg,1.5", "a/007.jpg,1\n007,2\n007.jpg,n/a"),
    "other scripts": "image,score\n007,\u0661.\u0665\n7,\uff10.\uff11\uff12\nNA,3-\ncafé noir,1\u2019200\n",
    "exponents": "image,score\n007,.15E1\n7,12e-2 EUR\nNA,-3.\ncafé noir,+1.2e+3\n",
    "short rows": CLEAN.replace("score", "score,note"),
    "a space before quotes": CLEAN.replace(",1200", ', "1,200.0"'),
    "two-line header": "".join(f"x,{line}" for line in CLEAN.splitlines(True)).replace("x,image", '"a\nb",image'),
    "joined exports": CLEAN.replace("a/NA", "image,score\na/NA"),
    "excel": workbook(),
    "parquet": parquet(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_sheet_as_people_save_it_gives_the_clean_result(read, form):
    labels = read(SAVED[form])
    assert scores(labels) == pytest.approx(EXPECTED) and "match no image" not in str(labels.left_out)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("image,score\n", "no rows"),
        ("file,score\n7,1\n", "no column 'image'.*--key"),
        ("image,scores\n7,1\n", "no column 'score'; did you mean 'scores'"),
        ("image,score,score\n7,1,2\n", "2 columns called"),
        ("image,score\n7,1\n007,2\nNA,high\n", "row 4: 'high'.*not a number"),
        ('image,score,note\n7,1,"two\nlines"\n\n007,2,\nNA,high,\n', "row 6: 'high'"),
        ("image,score\n7,1,5\n", "row 2: 3 cells"),
        ("image\tscore\n7\t1,234\n", "row 2: '1,234'.*ambiguous"),
        ("image;score\n7;1,5\n007;2,5\nNA;3.5\n", "row 4: '3.5'"),
        ("image,score\n7,12%\n007,12\n", "row 3: '12'.* has no % sign"),
        ("image,score\n7,1e200\n", "row 2: '1e200'.*too large"),
        ("image;score\n7;4.125\n007;5\n", "row 2: '4.125'.*ambiguous"),
        ("image;score;month\n7;3,359;10.2024\n007;2,587;11.2024\n", "row 2: '3,359'.*ambiguous"),
        ('image,score,size\n7,4.981,"1024,768"\n007,2.520,"800,60"\n', "row 2: '4.981'.*ambiguous"),
        ("image\tscore\tother\n7\t6.058\t1.234.567\n007\t2.050\t12\n", "row 2: '6.058'.*ambiguous"),
        ("image,score\n7,1.200\n007,950\n", "row 2: '1.200'.*ambiguous"),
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


@pytest.mark.parametrize("scores_given", [(4.125, 5, 2.375), (4.125, 5.625, 2.375)])
@pytest.mark.parametrize(
    "beside",
    [
        ("01.02.2024", "11.12.2024", "13.12.24"),
        ("192.168.100.200", "10.100.100.200", "172.217.169.174"),
        ("123.456.789", "223.456.789", "323.456.789"),
        ("1.2.3", "2.0.1", "10.4.12"),
        ('"1,2"', '"3,4,5"', "7"),
        ('"1,5"', "see above", '"2,5"'),
    ],
    ids=["dates", "addresses", "article numbers", "versions", "lists", "notes"],
)
def test_columns_that_hold_no_quantities_do_not_set_the_decimal_mark(read, scores_given, beside):
    rows = [f"{image},{score},{cell}" for image, score, cell in zip(IMAGES, scores_given, beside, strict=False)]
    assert tuple(scores(read("\n".join(["image,score,other", *rows]))).values()) == scores_given


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('image,score,price\n007,1.200,"4,5"\n7,950,"1.299,00"\n', [1200, 950]),
        ("image\tscore\tprice\n007\t1.200\t4,5\n7\t2.375\t3\n", [1200, 2375]),
        ("image\tscore\tprice\n007\t1.200\t4,5\n7\t2.375\t3\nAverage\t\t4.2\n", [1200, 2375]),
        ("image;score;version\n007;1.200;2.1\n7;950;3.4\n", [1200, 950]),
        ("image;score;price\n007;4.125;2.1\n7;5;3.4\n", [4.125, 5]),
        ('image,score,tags\n007,4.125,"1,2"\n7,5,"3,4"\n', [4.125, 5]),
        ('image,score\n007,"1,234"\n7,950\n', [1234, 950]),
        ('image,score\n007,"1,234"\n7,50\n', [1234, 50]),
        ("image,score\n007,99.125\n7,100\n", [99.125, 100]),
        ("image,score\n007,4.250\n7,5\n", [4.25, 5]),
    ],
)
def test_other_quantities_the_separator_and_the_sizes_settle_the_decimal_mark(read, content, expected):
    assert list(scores(read(content)).values()) == expected


@pytest.mark.parametrize(
    "cell",
    ["n/a", "#N/A", "N/A", "NA", "#NV", "#N/D!", "#I/T", "Err:502", "#DIV/0!", "#WERT!", "#NAME?", "NULL", "nan", "-"],
)
def test_a_missing_value_is_no_class(read, cell):
    labels = read(f"image,score\n007,good\n7,bad\nNA,{cell}\n")
    assert labels.target.outcomes == ["bad", "good"] and labels.left_out[0].examples == ["row 4"]


@pytest.mark.parametrize("classes", [["#cute", "#ugly"], ["+", "-"], ["none", "some"]])
def test_classes_that_only_look_missing_stay(read, classes):
    assert read("image,score\n007,{}\n7,{}\n".format(*classes)).target.outcomes == classes


def test_a_missing_value_is_no_group_but_north_america_is(read):
    labels = read("image,score,shop\n007,1,#N/A\n7,2,#N/A\nNA,3,NA\ncafé noir,4,NA\n", group="shop")
    assert labels.links[1][0].tolist() == [2, 3]


def numbered(folder, numbers=range(1, 5)):
    return [f"{folder}{number}.jpg" for number in numbers]


def sheet_of(keys):
    return "image,score\n" + "".join(f"{key},{row}\n" for row, key in enumerate(keys))


@pytest.mark.parametrize(
    ("keys", "images"),
    [
        (numbered("dogs/"), numbered("cats/")),
        (numbered("s3://bucket/dogs/"), numbered("cats/")),
        (numbered("C:\\dogs\\"), numbered("cats/")),
        (numbered("dogs/2024/"), numbered("cats/2024/")),
        (numbered("/x/dogs/") + numbered("/x/owls/", [5, 6]), numbered("cats/") + numbered("hens/", [5, 6])),
        (numbered("dogs/", [1, 3]) + numbered("owls/", [2, 4]), numbered("cats/", [1, 2]) + numbered("hens/", [3, 4])),
        (numbered("dogs/") + numbered("owls/", [1, 2]), numbered("")),
        (numbered("dogs/images/") + numbered("owls/images/"), numbered("")),
        (numbered("/data/dogs/"), numbered("")),
        (numbered("dogs/", range(40)), [*numbered("cats/", range(39)), "hens/39.jpg"]),
    ],
)
def test_folders_that_could_be_other_categories_are_refused(read, keys, images):
    with pytest.raises(InputError, match=r"could be categories \(.*dogs/"):
        read(sheet_of(keys), images)


@pytest.mark.parametrize(
    ("keys", "ignored"),
    [
        (numbered("export/"), ["export/"]),
        (numbered("https://x.example/05/", [1, 3]) + numbered("https://x.example/06/", [2, 4]), ["05/", "06/"]),
        (numbered("old/cats/", [1, 2]) + numbered("old/hens/", [3, 4]), ["old/"]),
        (numbered("images/cats/", [1, 2]) + numbered("/data/images/hens/", [3, 4]), []),
    ],
)
def test_other_folders_are_ignored_and_named(read, keys, ignored):
    labels = read(sheet_of(keys), numbered("cats/", [1, 2]) + numbered("hens/", [3, 4]))
    assert len(labels.images) == 4
    assert [folder for item in labels.left_out for folder in item.examples] == ignored


@pytest.mark.parametrize("below", ["", "/images"])
def test_a_store_of_one_category_takes_only_its_own_rows_from_a_sheet_of_all(read, below):
    images = numbered("")
    keys = numbered(f"cats{below}/", [1, 2]) + numbered(f"dogs{below}/", [2, 3, 4])
    labels = read(sheet_of(keys), images, source=f"/photos/cats{below}")
    assert scores(labels, images) == {"1.jpg": 0, "2.jpg": 1} and labels.left_out[0].count == 3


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
    assert labels.sources.tolist() == labels.links[0][1].tolist() == [0, 0, 1]


def test_a_group_merged_over_several_rows_holds_for_all_of_them(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [["image", "score", "shoot"], ["007", 1, "May"], [7, 2], ["NA", 3]]:
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.save(file)
    assert read(file.getvalue(), group="shoot").links[1][0].tolist() == [0, 1]


def test_numbers_stored_as_such_are_never_read_as_text(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [["image", "score"], ["007", 1.234], [7, "2,5"], ["NA", 950]]:
        book.active.append(row)
    book.save(file)
    assert list(scores(read(file.getvalue())).values()) == [1.234, 2.5, 950]
    columns = {"image": [7.0, None, 7.0], "score": [Decimal("1.234"), Decimal(9), None], "price": ["4,5"] * 3}
    pq.write_table(pa.table(columns | {"vector": [[1]] * 3}), file := io.BytesIO())
    assert scores(read(file.getvalue())) == {"a/7.jpg": pytest.approx(1.234)}


@pytest.mark.slow
def labels_of(table, **columns):
    return labels_in(TrainOptions("store", table, "run", target="score", **columns), IMAGES)


@pytest.mark.parametrize("last", [Decimal("950"), "n/a"])
def test_numbers_in_a_pandas_column_of_objects_stay_numbers(last):
    frame = pd.DataFrame({"image": IMAGES[:3], "score": [Decimal("1.234"), Decimal("1.200"), last], "price": "4,5"})
    assert list(scores(labels_of(frame.assign(thumbnail=b"\xff"))).values())[:2] == pytest.approx([1.234, 1.2])


@pytest.mark.parametrize(
    "group",
    [
        pa.array([bytes(16)] * 2 + [b"1" * 16] * 2, pa.uuid()),
        pa.array(list("aabb"), pa.string_view()),
        pa.array([[1], [1], [2], [2]]),
        pa.array([True, True, False, False]),
        pd.cut([1, 2, 8, 9], 2),
        pd.PeriodIndex(["2024-01", "2024-01", "2024-02", "2024-02"], freq="M"),
    ],
    ids=["uuid", "view", "list", "flag", "interval", "period"],
)
def test_a_column_of_any_type_can_name_groups(group):
    make = pa.table if isinstance(group, pa.Array) else pd.DataFrame
    images, codes = labels_of(make({"image": IMAGES, "score": range(4), "shop": group}), group="shop").links[1]
    assert images.tolist() == [0, 1, 2, 3] and codes[0] == codes[1] != codes[2] == codes[3]


def test_a_long_sheet_is_pooled_as_pandas_does_it_and_errors_keep_their_row(read):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"image": random.choice(IMAGES, 50_000), "score": random.random(50_000).round(5)})
    frame = frame.assign(views=random.integers(0, 9, 50_000))
    labels = read(frame.to_csv(index=False), weight="views")
    by_image = [rows for _, rows in frame.groupby("image")]
    assert labels.observed[:, 0] == pytest.approx([np.average(rows.score, weights=rows.views) for rows in by_image])
    assert labels.left_out[0].count == (frame.views == 0).sum()
    with pytest.raises(InputError, match="row 50003: 'soon'"):
        read(frame.to_csv(index=False) + "\n7,soon\n")


@pytest.mark.parametrize("content", [CLEAN, CLEAN.replace("\n", "\r"), parquet()], ids=["csv", "old mac", "parquet"])
def test_too_many_rows_are_refused(read, monkeypatch, content):
    monkeypatch.setattr(sheet, "MAX_SHEET_ROWS", 3)
    with pytest.raises(InputError, match="has 4 rows; the limit is 3"):
        read(content)


def test_rates_are_pooled_by_their_weights(read):
    labels = read("image,score,views\n7,0.1,900\n7,0.5,100\nNA,0.9,0\n", weight="views")
    assert scores(labels) == {"a/7.jpg": pytest.approx(0.14)} and labels.weights.tolist() == [1000]


def test_classes_ignore_letter_case_and_votes_become_shares(read):
    labels = read("image,score\n7,Good\n007,good \nNA,None\n")
    assert (labels.target.kind, [name.lower() for name in labels.target.outcomes]) == ("classes", ["good", "none"])
    votes = read("image,joy,fear\n007,3,1\n7,,2\nNA,0,0\n", target="joy,fear")
    np.testing.assert_allclose(votes.observed, [[0.75, 0.25], [0, 1]])
