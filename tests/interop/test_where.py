"""`where` on folders keeps the files that real Spark scans."""

from typing import Any

from pyspark.errors import PySparkException

NULL = "__HIVE_DEFAULT_PARTITION__"
# The values of one key's folders, and literals to compare it with.
COLUMNS = [
    (["03", "10", "-1", NULL], ["3", "'3'", "'9'", "9.5", "-1", "1e1", "NULL"]),
    (["1", "3000000000", "7"], ["7", "'07'", "2999999999.5"]),
    (["1", "1.5", "10"], ["1", "1.5", "'1.50'", "9"]),
    (["03", "10", "x", "a%2Fb", "true", NULL], ["'3'", "'03'", "'9'", "'a/b'", "'X'"]),
    (["1.5", "3000000000", "20"], ["'20'", "'1.50'", "'3'"]),
    (
        ["2024-02-29", "2024-03-01", NULL],
        ["'2024-3-1'", "DATE '2024-02-29'", "TIMESTAMP '2024-02-29 10:00:00'"],
    ),
    (["2024-03-01", "2024-03-01 09%3A30%3A00"], ["'2024-03-01'", "'2024-03-01 09:30'", "DATE '2024-03-01'"]),
    (["2024-3-1", "2024-02-29", "2024-10-01"], ["'2024-10-01'", "'2024-04'"]),
]


def random_condition(rng, literals, depth=2):
    if depth and rng.random() < 0.6:
        left, right = (random_condition(rng, literals, depth - 1) for _ in range(2))
        return f"{rng.choice(['', '', 'NOT '])}({left} {rng.choice(['AND', 'OR'])} {right})"
    column = rng.choice([*literals, *literals, "value"])
    first, second = rng.choices(literals.get(column, ["'a'", "'b'"]), k=2)
    comparison = f"{rng.choice(['=', '!=', '<', '<=', '>', '>=', '<=>'])} {first}"
    negation = rng.choice(["", "NOT "])
    tests = [
        f"IS {negation}NULL",
        f"{negation}IN ({first}, {first})",
        f"{negation}BETWEEN {first} AND {second}",
    ]
    return f"{column} {rng.choice([comparison, rng.choice(tests)])}"


def scanned(frame: Any, condition):
    leaf = frame.where(condition)._jdf.queryExecution().sparkPlan().collectLeaves().head()
    if leaf.getClass().getSimpleName() != "FileSourceScanExec":
        return set()
    partitions = leaf.inputRDD().filePartitions()
    files = (file for index in range(partitions.size()) for file in partitions.apply(index).files())
    return {file.toPath().toString() for file in files}


def write_tree(root, outer, inner):
    for folder in (root / f"a={a}" / f"b={b}" for a in outer for b in inner):
        folder.mkdir(parents=True)
        (folder / "part").write_text("x\n")


def spec(root, condition):
    return {"planner": "spark", "inputs": [str(root)], "filter": {"where": condition}}


def test_random_conditions_keep_the_files_that_spark_scans(server, spark, rng, tmp_path, request):
    for number, (outer, outer_literals) in enumerate(COLUMNS):
        root = tmp_path / str(number)
        inner, inner_literals = COLUMNS[number - 3]
        write_tree(root, outer, inner[:3])
        frame = spark.session.read.text(str(root))
        for _ in range(request.config.getoption("where_conditions") // len(COLUMNS)):
            condition = random_condition(rng, {"a": outer_literals, "b": inner_literals})
            splits = server.plan(spec(root, condition))["splits"]
            ours = {piece["path"] for split in splits for piece in split["ranges"]}
            assert ours == scanned(frame, condition), f"{condition} on a in {outer}, b in {inner[:3]}"


def test_escapes_beyond_ascii_are_read_as_spark_reads_them(server, spark, tmp_path):
    write_tree(tmp_path, ["M%C3%BCn", "M%FCn", "x%zz"], ["1"])
    frame = spark.session.read.text(str(tmp_path))
    for condition in ["a = 'Mün'", "a = 'MÃ¼n'", "a = 'x%zz'"]:
        splits = server.plan(spec(tmp_path, condition))["splits"]
        ours = {piece["path"] for split in splits for piece in split["ranges"]}
        assert len(ours) == 1
        assert ours == scanned(frame, condition), condition


def test_a_folder_without_data_has_no_say_in_a_keys_type(server, spark, tmp_path):
    write_tree(tmp_path, ["2", "9", "10"], ["1"])
    (tmp_path / "a=tmp").mkdir()
    (tmp_path / "a=tmp" / "_SUCCESS").touch()
    splits = server.plan(spec(tmp_path, "a >= '9'"))["splits"]
    ours = {piece["path"] for split in splits for piece in split["ranges"]}
    assert len(ours) == 2
    assert ours == scanned(spark.session.read.text(str(tmp_path)), "a >= '9'")


def test_what_spark_throws_on_is_refused(server, spark, tmp_path):
    write_tree(tmp_path, ["3", "x"], ["2024-03-01"])
    frame = spark.session.read.text(str(tmp_path))
    thrown = []
    conditions = ["a = 3", "b = 3", "b = 'soon'", "a = '3'"]
    for condition in conditions:
        try:
            scanned(frame, condition)
        except PySparkException:
            thrown.append(condition)
    refused = [
        text for text in conditions if server.post("/v1/plan", spec(tmp_path, text)).status_code == 422
    ]
    assert refused == thrown == conditions[:3]
