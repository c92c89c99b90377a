"""Options that are repeated, or do not apply."""

import json
from functools import partial

import click
import pytest

from miltool.cli import COMMANDS, main
from miltool.cli.info import info

READING = [p for p in info.params[3:] if isinstance(p.callback, partial) and not p.is_flag]


@pytest.fixture
def data(tmp_path):
    rows = (f"{n // 2},{n // 2 % 2},{n * 7 % 5},{n * n % 7},{n // 2 * 1.5}\n" for n in range(12))
    (tmp_path / "data.csv").write_text("bag,label,a,b,dose\n" + "".join(rows))
    return tmp_path / "data.csv"


@pytest.mark.parametrize("flag", [option.opts[0] for option in READING])
def test_a_reading_flag_takes_one_value(cli, data, flag):
    result = cli("info", data, flag, 1, f"{flag}=2")
    assert result.exit_code == 2
    assert f"{flag} 1 and {flag} 2 cannot be given together" in result.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_that_reads_data_refuses_two_answers(cli, name):
    if "header" in [p.name for p in main.get_command(click.Context(main), name).params]:
        assert "--header and --no-header cannot" in cli(name, "--header", "--no-header").stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_no_option_drops_a_value_in_silence(name):
    for parameter in main.get_command(click.Context(main), name).params:
        assert isinstance(parameter, click.Argument) or parameter.multiple or parameter.is_flag


def test_the_same_value_twice_and_repeatable_flags_pass(cli, data):
    twice = ["--target", "dose", "--json"] * 2 + ["--threshold", "3", "--threshold", "3.0"]
    result = cli("info", data, *twice, "--ignore", "label", "--ignore", "a")
    assert (json.loads(result.stdout)["classes"], result.stderr) == ({"0": 2, "1": 4}, "")


def test_of_another_option_the_last_counts(cli, data):
    result = cli("select", data, "-k", 3, "-k", 1, "--json")
    assert len(json.loads(result.stdout)["features"]) == 1
    assert "Warning: -k 3 and -k 1 cannot be given together; took the last, -k 1." in result.stderr


def test_help_and_other_faults_come_as_usual(cli, data):
    assert cli("info", "--label", "a", "--label", "b", "--help").exit_code == 0
    assert "requires an argument" in cli("info", data, "--label").stderr
    assert "--lable" in cli("info", data, "--lable", "a").stderr


@pytest.mark.parametrize(
    ("options", "idle"),
    [
        ("--sigmas 2", []),
        ("--discretisation quantile --bins 3", []),
        ("--discretisation binary --sigmas 2", ["--sigmas"]),
        ("--discretisation quantile --sigmas 2", ["--sigmas"]),
        ("--criterion fcd --discretisation quantile --bins 3", ["--discretisation", "--bins"]),
        ("--target dose --sigmas 2", ["--sigmas"]),
        ("--target dose --threshold 3 --criterion fcq", []),
    ],
)
def test_select_points_out_cuts_that_it_does_not_make(cli, data, options, idle):
    result = cli("select", data, *options.split())
    assert result.exit_code == 0
    assert [line.split()[1] for line in result.stderr.splitlines() if "no effect" in line] == idle


@pytest.mark.parametrize("name", ["info", "select"])
def test_unrelated_is_pointed_out_without_a_test_set(cli, data, name):
    assert "--unrelated has no effect" in cli(name, data, "--unrelated").stderr
