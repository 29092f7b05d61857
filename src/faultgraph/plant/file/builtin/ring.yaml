# Two sources feed a ring from opposite sides. Water in the ring flows either way, as the loads shift.
version: 1
name: ring

defaults:
  sources: {supply_c: 76, weather_slope: 0.9}
  pipes: {roughness_mm: 0.1, loss_w_m_k: 0.22}

sources:
  west: {supply_c: 73}
  east: {}
pumps:
  pump_east: {at: east, head_kpa: 360, droop_kpa_per_kg2_s2: 9}
  pump_west: {at: west, head_kpa: 350, droop_kpa_per_kg2_s2: 14}
manifolds:
  north: {max_pressure_kpa: 400}
  south: {max_pressure_kpa: 400}
pipes:
  east_main: {from: east, to: east_gate, length_m: 300, diameter_mm: 70.3}
  west_main: {from: west, to: west_gate, length_m: 220, diameter_mm: 54.5}
  northeast: {from: east_gate, to: north, length_m: 260, diameter_mm: 54.5}
  northwest: {from: west_gate, to: north, length_m: 310, diameter_mm: 43.1}
  southeast: {from: east_gate, to: south, length_m: 340, diameter_mm: 43.1}
  southwest: {from: west_gate, to: south, length_m: 200, diameter_mm: 54.5}
  school_spur: {from: north, to: school, length_m: 60, diameter_mm: 43.1}
  flats_spur: {from: south, to: flats, length_m: 90, diameter_mm: 43.1}
  pool_spur: {from: east_gate, to: pool, length_m: 120, diameter_mm: 37.2}
valves:
  school_valve: {at: school, kvs_m3_h: 12}
  flats_valve: {at: flats, kvs_m3_h: 16}
  pool_valve: {at: pool, kvs_m3_h: 6.3}
buildings:
  school: {design_kw: 260}
  flats: {design_kw: 340}
  pool: {design_kw: 140}

sensors:
  outdoor: {measures: outdoor_temperature}
  east_supply: {measures: supply_temperature, at: east}
  east_return: {measures: return_temperature, at: east}
  east_flow: {measures: flow, at: east, unit: m³/h}
  east_head: {measures: differential_pressure, at: pump_east, unit: bar}
  west_supply: {measures: supply_temperature, at: west}
  west_return: {measures: return_temperature, at: west}
  west_flow: {measures: flow, at: west, unit: m³/h}
  west_head: {measures: differential_pressure, at: pump_west, unit: bar}
  north_dp: {measures: differential_pressure, at: north, unit: bar}
  south_dp: {measures: differential_pressure, at: south, unit: bar}
  school_supply: {measures: supply_temperature, at: school}
  school_return: {measures: return_temperature, at: school}
  school_flow: {measures: flow, at: school, unit: l/h}
  school_opening: {measures: opening, at: school_valve}
  flats_supply: {measures: supply_temperature, at: flats}
  flats_return: {measures: return_temperature, at: flats}
  flats_flow: {measures: flow, at: flats, unit: l/h}
  flats_opening: {measures: opening, at: flats_valve}
  flats_heat: {measures: heat, at: flats}
  pool_supply: {measures: supply_temperature, at: pool}
  pool_return: {measures: return_temperature, at: pool}
  pool_heat: {measures: heat, at: pool}
  pool_opening: {measures: opening, at: pool_valve}
