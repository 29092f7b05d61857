"""Four wind turbines with their logbook unedited: which lines the readings bear out, and what a model of 2016
warns of in 2017. The last line is JSON.

A failure counts as warned of if an alarm on its turbine is raised in the 60 days before the logbook's time,
and names a sensor of the part that failed.
"""

import json

import pandas as pd
from cases import DATA

import faultgraph as fg

READINGS, LOGBOOK = DATA / "turbines/readings.parquet", DATA / "turbines/logbook.csv"
WARNING = pd.Timedelta(days=60)
SENSORS_OF_PART = {
    "gearbox": "Gear_",
    "generator": "Gen_Phase|Gen_SlipRing",
    "generator_bearing": "Gen_Bear",
    "hydraulic_group": "Hyd_",
    "transformer": "HVTrafo_",
}


def trained(**span):
    return fg.Diagnoser(fleet=True).fit(fg.read_recordings(READINGS, LOGBOOK, asset="turbine", **span))


def warnings_of(alarms, failures):
    for failure in failures.itertuples():
        of_turbine = alarms[alarms.recording == failure.turbine]
        before = of_turbine[of_turbine.raised.between(failure.date - WARNING, failure.date)]
        of_part = before[before.sensors.str.contains(SENSORS_OF_PART[failure.fault])]
        days_ahead = (failure.date - of_part.raised.min()) / pd.Timedelta(days=1)
        yield failure.turbine, failure.date, failure.fault, len(before), days_ahead


def main():
    lines = trained().log_.query("outcome != 'unsure'").drop_duplicates(["recording", "logged"])
    print(lines[["recording", "logged", "outcome", "start", "end", "reason"]].to_string(index=False), "\n")

    watched = fg.read_recordings(READINGS, asset="turbine", since="2017")
    alarms = trained(until="2016").diagnose(watched).alarms.sort_values(["recording", "raised"])
    print(alarms[["recording", "raised", "end", "fault", "sensors"]].to_string(index=False), "\n")

    failures = pd.read_csv(LOGBOOK, parse_dates=["date"]).query("date >= '2017'")
    columns = ["turbine", "date", "fault", "alarms_before", "days_ahead"]
    warned = pd.DataFrame(warnings_of(alarms, failures), columns=columns)
    print(warned.to_string(index=False), "\n")
    transformer = alarms.query("recording == 'T01' and raised >= '2017-08'").sensors.str.contains("HVTrafo_")
    figures = {
        "lines": lines.outcome.value_counts().to_dict(),
        "failures_in_2017": len(warned),
        "warned_of": int(warned.days_ahead.notna().sum()),
        "alarms": len(alarms),
        "alarms_within_a_day": int((alarms.end - alarms.start < pd.Timedelta(days=1)).sum()),
        "alarms_on_T01_transformer": int(transformer.sum()),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
