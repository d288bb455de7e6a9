"""Read the files that `muse` commands write."""

import csv
import json

import h5py


def read_scores(output_directory):
    with h5py.File(output_directory / "scores.h5") as file:
        return {name: file[name][()] for name in file}


def read_triggers(output_directory):
    return [json.loads(line) for line in (output_directory / "triggers.jsonl").read_text().splitlines()]


def read_summary(output_directory):
    return json.loads((output_directory / "summary.json").read_text())


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def select_significant(triggers):
    return [trigger for trigger in triggers if trigger["significant"]]


def find_loudest(triggers):
    return max(triggers, key=lambda trigger: trigger["statistic"])


def get_values(records, key):
    return [record[key] for record in records]
