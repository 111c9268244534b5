"""The SQL on a real PostgreSQL and on Spark. Not among the default tests; run it by name:

    pip install "psycopg[binary]" pyspark
    pg_virtualenv pytest tests/sql_servers.py

Spark needs Java and runs in local mode. PostgreSQL is found by the usual PG* variables, which
Debian's pg_virtualenv sets for a throwaway server; only a temporary table is made.
"""

import pytest
from sql_cases import OPTIONS, assert_same, create_table, prepare


@pytest.mark.parametrize("case", OPTIONS)
def test_postgres(case):
    import psycopg

    query, columns, types, expected = prepare(case, "postgres", "loans")
    with psycopg.connect() as database, database.cursor() as cursor:
        cursor.execute(create_table("loans", types, "DOUBLE PRECISION"))
        marks = ",".join(["%s"] * len(columns))
        cursor.executemany(
            f"INSERT INTO loans VALUES ({marks})", zip(*columns.values(), strict=True)
        )
        rows = cursor.execute(query).fetchall()
        assert_same([column.name for column in cursor.description], rows, columns, expected)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    settings = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
    }
    with SparkSession.builder.config(map=settings).getOrCreate() as session:
        yield session


@pytest.mark.parametrize("case", OPTIONS)
def test_spark(case, spark):
    query, columns, types, expected = prepare(case, "spark", "loans")
    kinds = (kind.replace("TEXT", "STRING") for kind in types.values())
    schema = ", ".join(f"c{j} {kind}" for j, kind in enumerate(kinds))
    frame = spark.createDataFrame(list(zip(*columns.values(), strict=True)), schema)
    frame.toDF(*columns).createOrReplaceTempView("loans")
    result = spark.sql(query)
    assert_same(result.columns, result.collect(), columns, expected)
