"""Brings the JSON of an earlier format up to today's, as it is read. The files themselves are left as they are.

Each function spells out the old form in full, and so uses none of today's classes. tests/saved/ has a run in each
released format.
"""

from __future__ import annotations

from typing import Any

from .writing import format_of

Json = dict[str, Any]

# Format 1 saved the words that the report showed.
_STATUS_OF_FATE = {
    "kept": "kept",
    "the target": "target",
    "left out: an identifier": "identifier",
    "left out: free text": "free_text",
    "left out: a date": "date",
    "left out: empty": "empty",
    "left out: constant": "constant",
    "left out: dropped by the study": "dropped",
    "left out: not among the study's features": "not_a_feature",
    "left out: orders a patient's rows": "orders_rows",
    "left out: the site that is held out": "held_out_site",
    "left out: the date that is held out": "held_out_date",
    "left out: Missing Care": "missing_care",
}


def _renamed(content: Json, **new_names: str) -> Json:
    return {new_names.get(key, key): value for key, value in content.items()}


def upgraded_run(content: Json) -> Json:
    """Format 1 kept only the resolved study, and called it the identity. It had one search and one schedule."""
    if format_of(content) > 1:
        return content
    study = content["identity"] | {"search": "grid"}
    for key in ("models", "always"):
        study[key] = {
            family: {"schedule": ["constant"]} | axes if "optimizer" in axes else axes
            for family, axes in study[key].items()
        }
    return {"identity": None, "study": study}


def _code_in_format_1(member: Json) -> Json | None:
    """A module was one file, which lay beside model.json under its family's name."""
    reference = member["params"].get("module")
    return reference and {"reference": reference, "files": {reference.rsplit(":", 1)[0]: f"{member['model']}.py"}}


def _with_limits(feature: Json) -> Json:
    """Format 1 kept only a number's usual range. The limits lie as far again on either side."""
    low, high = feature.get("usual") or (0, 0)
    return feature | {"limits": (2 * low - high, 2 * high - low) if low < high else None}


def upgraded_model(content: Json) -> Json:
    """Format 1 had no checksum of the weights, so none can be checked. Of its run it kept only the reader."""
    if format_of(content) > 1:
        return content
    study = {key: content["reader"][key] for key in ("target", "time")}
    target = {"name": study["target"], "read": "label", "decimal": ".", "unit": "", "day_first": False}
    ensemble = content["ensemble"]
    components = [
        {
            "id": member["id"],
            "family": member["model"],
            "params": member["params"],
            "share": member["weight"],
            "own": "module" if "module" in member["params"] else None,
            "code": _code_in_format_1(member),
        }
        for member in ensemble["members"]
    ]
    return {
        "outcome": "classes",
        "task": {"classes": content["classes"]},
        "reader": content["reader"],
        "encoder": content["encoder"] | {"features": [_with_limits(each) for each in content["encoder"]["features"]]},
        "labelling": {"columns": [target], "labels": content["classes"]},
        "development": {"study": study | {"sensitivity": None, "threshold": None}},
        "trusted_share": content["trusted_share"],
        "shape": _renamed(content["shape"], classes="outputs"),
        "components": components,
        "calibration": {key: ensemble[key] for key in ("slope", "shifts", "threshold")},
        "weights_sha256": None,
    }


def _results_from_format_1(results: Json) -> Json:
    def strata(rows: list[Json]) -> list[Json]:
        described = ("name", "rows", "classes", "auc_interval")
        return [
            {
                "name": row["name"],
                "rows": row["rows"],
                "counts": row["classes"],
                "scores": {key: value for key, value in row.items() if key not in described},
                "intervals": {"auc": row["auc_interval"]},
            }
            for row in rows
        ]

    return {
        "resamples": results["resamples"],
        "diagnostics": {"curves": results["curves"], "confusion": results["confusion"]},
        "importance": results["importance"],
        "completeness": strata(results["completeness"]),
        "subgroups": {name: strata(rows) for name, rows in results["subgroups"].items()},
        "learning": results["learning"],
    }


def upgraded_details(content: Json) -> Json:
    if format_of(content) > 1:
        return content
    flow = [_renamed(step, step="title", classes="counts") for step in content["flow"]]
    flow = [step | {"columns": step["columns"] or None} for step in flow]
    columns = [
        _renamed(column, fate="status") | {"status": _STATUS_OF_FATE[column["fate"]]} for column in content["columns"]
    ]
    return _renamed(content, classes="strata") | {
        "outcome": "classes",
        "task": {"classes": content["classes"]},
        "flow": flow,
        "cohort": next(step for step in flow if step["title"] == "Candidate predictors"),
        "columns": columns,
        "results": _results_from_format_1(content["results"]) if "results" in content else None,
    }
