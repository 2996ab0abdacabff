"""Scoring on a real local Spark."""

import shutil
import sys
from importlib.util import find_spec

import pytest

from tests.helpers import offline

_JOB = """
import sys
import pandas as pd, pytest
from pyspark.sql import SparkSession
from recbole_ext import InputError, Recommender, recommend_on_spark

folder, recommender = sys.argv[1], Recommender.load(sys.argv[1])
spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", False).getOrCreate()

def assert_same(frame, *tables, **options):
    found = pd.DataFrame(recommend_on_spark(frame, folder, 5, **options).collect())
    expected = pd.concat(tables).set_axis(found.columns, axis=1)
    found, expected = (t.sort_values([0, 2, 1], ignore_index=True) for t in (found, expected))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-5)

users, options = [*recommender.users, "u1", "nobody"], {"exclude": "visited", "deny": ["i1", "i2"]}
frame = spark.createDataFrame([[user] for user in users], "user string")
assert_same(frame, recommender.recommend(users, 5, **options), **options)

rows = [
    ("new", [("i5", "cart", 9.0), ("i3", "view", 2.0)]),
    ("new", [("i7", "buy", None)]),
    ("u1", None),
    ("u2", []),
    ("u3", [("i9", "view", 1.0)]),
]
schema = "user string, history array<struct<item string, behavior string, time double>>"
alone = (recommender.recommend(user, 5, history=history) for user, history in rows)
assert_same(spark.createDataFrame(rows, schema).coalesce(1), *alone)

with pytest.raises(InputError, match="needs a column user"):
    recommend_on_spark(frame.toDF("customer"), folder)
with pytest.raises(InputError, match="exclude: it takes one of"):
    recommend_on_spark(frame, folder, exclude="seen")
"""


@pytest.mark.skipif(not (find_spec("pyspark") and shutil.which("java")), reason="needs Spark")
def test_spark_gives_the_rows_of_recommend(served, monkeypatch):
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
    job = offline(sys.executable, "-c", _JOB, served.folder)
    assert job.returncode == 0, job.stderr[-3000:]
