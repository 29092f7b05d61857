# A plant file. Change it to match your data sheet, then run: faultgraph plant check THIS_FILE
# Each key ends in its unit. Parts stand at places: any names that you give the ends of your pipes.
version: 1
ground_c: 8

# Keys for every entry of a section.
defaults:
  pipes: {roughness_mm: 0.05, loss_w_m_k: 0.25}
  buildings: {design_outdoor_c: -12, no_heat_outdoor_c: 18}

# A source or a building stands at a place of its own name, unless it says `at: PLACE`.
sources:
  # 75 °C at 0 °C outdoors, and 1 K more for each kelvin colder.
  boiler_house: {supply_c: 75, weather_slope: 1}

pumps:
  # Head = 300 - 5 * flow^2, in kPa with flow in kg/s. Leave the droop out for a constant head.
  pump: {at: boiler_house, head_kpa: 300, droop_kpa_per_kg2_s2: 5}

# Each entry is a pair. A fault log calls the two pipes of `main` supply_main and return_main.
pipes:
  main: {from: boiler_house, to: corner, length_m: 400, diameter_mm: 54.5}
  school_line: {from: corner, to: school, length_m: 120, diameter_mm: 43.1}
  hall_line: {from: corner, to: hall, length_m: 80, diameter_mm: 37.2}

valves:
  school_valve: {at: school, kvs_m3_h: 10}

# A building with no valve above takes just the flow that it needs.
buildings:
  school: {design_kw: 200, design_drop_k: 40, pressure_drop_kpa: 25}
  hall: {design_kw: 90}

# Name each sensor exactly as its column is named in your exports. List only those that you have.
# measures: outdoor_temperature, supply_temperature, return_temperature, flow, differential_pressure,
#           supply_pressure, return_pressure, opening or heat.
sensors:
  Outdoor: {measures: outdoor_temperature}
  TT-101: {measures: supply_temperature, at: boiler_house}
  TT-102: {measures: return_temperature, at: boiler_house}
  FT-101: {measures: flow, at: pump, unit: m³/h}
  PDT-101: {measures: differential_pressure, at: pump, unit: bar}
  School supply: {measures: supply_temperature, at: school}
  School return: {measures: return_temperature, at: school}
  School flow: {measures: flow, at: school, unit: l/h}
  School valve: {measures: opening, at: school_valve, unit: "%"}
  Hall return: {measures: return_temperature, at: hall}
  Hall flow: {measures: flow, at: hall, unit: l/h}

# Your own rules, between readings in their own units. Names with signs or spaces go in quotes.
# rules:
#   cooling: {relation: '"TT-101" - "TT-102" >= 20', unit: K, tolerance: 1}

# valve_stuck, pump_failure, leak, sensor_drift and blockage are built in. Change them, or add your own.
# faults:
#   leak: {at: [supply_main], severity: [0.02, 0.2]}
#   fouled_strainer: {like: blockage, at: [supply_school_line]}
