"""Small files of test items."""

import csv
import json


def write_pairs(path, pairs):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("prefix", "good", "bad"), *pairs])
    return path


def write_syntaxgym(path, items, *formulas, metric="sum"):
    def condition(name, regions):
        numbered = [{"region_number": n, "content": text} for n, text in enumerate(regions, 1)]
        return {"condition_name": name, "regions": numbered}

    suite = {
        "meta": {"name": path.stem, "metric": metric},
        "predictions": [{"type": "formula", "formula": formula} for formula in formulas],
        "items": [{"conditions": [condition(*each) for each in item.items()]} for item in items],
    }
    path.write_text(json.dumps(suite, indent=1), "utf-8")
    return path
