"""How well real substations' primary return is foretold in a winter that was held out. The last line is JSON.

The plant file and the learned baseline are fitted to the same year. Both reckon each hour's return from the
other sensors, and are judged on the hours in which the plant's rule is tested: those in which heat is drawn.
"""

import json
from pathlib import Path

import numpy as np
from cases import DATA

import faultgraph as fg
from faultgraph.plant import derive_rules, identify, load_plant
from faultgraph.runtime.baselines.bands import FROM_OTHERS
from faultgraph.runtime.baselines.expected import against_baseline

RETURN, RULE = "t_ret_prim", "primary return at substation"
YEAR, WINTER = slice("2022-09", "2023-08"), slice("2023-09", "2024-04")
WATER_C = 5, 105  # a thermometer that reads beyond these has dropped out


def hourly(path: Path) -> fg.Recording:
    table = fg.read_recordings(path, step="1h", ignore=["e"])[0].to_frame()
    water = table.drop(columns=["t_amb", "pe"])
    sound = (
        table["t_amb"].between(-30, 45) & water.ge(WATER_C[0]).all(axis=1) & water.le(WATER_C[1]).all(axis=1)
    )
    return fg.read_recordings(table[sound], step="1h")[0]


def plant_errors(year: fg.Recording, winter: fg.Recording) -> np.ndarray:
    plant = identify(load_plant(Path(__file__).with_name("real-substation.yaml")), [year])
    [rule] = [rule for rule in derive_rules(plant, winter.sensors) if rule.name == RULE]
    return np.concatenate(
        [rule.residual(winter.values[first:end], 3600) for first, end in winter.stretches()]
    )


def baseline_errors(year: fg.Recording, winter: fg.Recording) -> np.ndarray:
    model = fg.Diagnoser(model="trees").fit([year]).fitted
    winter = model.sensors.conform(winter)
    readings, value, _ = against_baseline(model, winter, 0, len(winter), screened=True)
    return (readings - value[:, FROM_OTHERS])[:, winter.sensors.index(RETURN)]


def main() -> None:
    results = {}
    for path in sorted(DATA.glob("substations/*.csv.gz")):
        recording = hourly(path)
        year, winter = recording[YEAR], recording[WINTER]
        errors = {"plant": plant_errors(year, winter), "baseline": baseline_errors(year, winter)}
        judged = np.isfinite(sum(errors.values()))
        figures = {"hours": int(judged.sum()), "spread_k": winter.to_frame()[RETURN][judged].std().round(2)}
        for name, error in errors.items():
            figures[name] = {
                "mean_absolute_k": round(float(abs(error[judged]).mean()), 2),
                "root_mean_square_k": round(float(np.sqrt(np.square(error[judged]).mean())), 2),
                "bias_k": round(float(-error[judged].mean()), 2),
            }
        results[path.name.split(".")[0]] = figures
    print(json.dumps(results))


if __name__ == "__main__":
    main()
