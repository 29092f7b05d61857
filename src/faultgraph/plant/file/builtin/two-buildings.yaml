# One source and pump, a main that splits, and two buildings behind control valves. Design values.
version: 1
name: two-buildings
water: {density_kg_m3: 978, heat_capacity_j_kg_k: 4190}
ground_c: 8

defaults:
  pipes: {friction_factor: 0.021, loss_w_m_k: 0.25}
  valves: {characteristic: equal_percentage, rangeability: 30}
  buildings: {design_outdoor_c: -12, no_heat_outdoor_c: 18, radiator_excess_k: 47, lag_min: 15}

sources:
  source: {supply_c: 78, weather_slope: 1, lag_min: 10}
pumps:
  pump: {at: source, head_kpa: 420, droop_kpa_per_kg2_s2: 4}
manifolds:
  split: {}
pipes:
  main: {from: source, to: split, length_m: 650, diameter_mm: 70.3}
  branch1: {from: split, to: B1, length_m: 180, diameter_mm: 54.5}
  branch2: {from: split, to: B2, length_m: 340, diameter_mm: 43.1}
valves:
  V1: {at: B1, kvs_m3_h: 16}
  V2: {at: B2, kvs_m3_h: 12}
buildings:
  B1: {design_kw: 320, design_drop_k: 40, pressure_drop_kpa: 25}
  B2: {design_kw: 210, design_drop_k: 40, pressure_drop_kpa: 25}

sensors:
  T_outdoor: {measures: outdoor_temperature}
  T_supply: {measures: supply_temperature, at: source}
  T_return: {measures: return_temperature, at: source}
  F_main: {measures: flow, at: pump}
  DP_pump: {measures: differential_pressure, at: pump}
  DP_split: {measures: differential_pressure, at: split}
  B1_T_supply: {measures: supply_temperature, at: B1}
  B1_T_return: {measures: return_temperature, at: B1}
  B1_flow: {measures: flow, at: B1}
  B1_valve: {measures: opening, at: V1}
  B1_heat: {measures: heat, at: B1}
  B2_T_supply: {measures: supply_temperature, at: B2}
  B2_T_return: {measures: return_temperature, at: B2}
  B2_flow: {measures: flow, at: B2}
  B2_valve: {measures: opening, at: V2}
  B2_heat: {measures: heat, at: B2}

faults:
  leak: {at: [supply_main]}
