# A gas turbine, a heat pump, an electric boiler and a heat store feed a campus through an exchanger.
# The simulator runs the water circuits. The devices give rules wherever their sensors are recorded.
version: 1
name: energy-centre

sources:
  centre: {supply_c: 95, weather_slope: 0.5}
exchangers:
  substation: {from: plant_room, to: campus, ua_kw_k: 55, design_flow_kg_s: 3.5, supply_c: 72, weather_slope: 1}
pumps:
  primary_pump: {at: centre, head_kpa: 260, droop_kpa_per_kg2_s2: 3}
  campus_pump: {at: substation, head_kpa: 280, droop_kpa_per_kg2_s2: 4}
pipes:
  trunk: {from: centre, to: plant_room, length_m: 400, diameter_mm: 70.3, insulation_mm: 40, wall_mm: 2.9}
  offices_line: {from: campus, to: offices, length_m: 140, diameter_mm: 54.5}
  labs_line: {from: campus, to: labs, length_m: 210, diameter_mm: 43.1}
valves:
  substation_valve: {at: substation, kvs_m3_h: 20}
  offices_valve: {at: offices, kvs_m3_h: 16}
  labs_valve: {at: labs, kvs_m3_h: 10}
buildings:
  offices: {design_kw: 300, radiator_excess_k: 42}
  labs: {design_kw: 180, radiator_excess_k: 42}

devices:
  turbine: {type: gas_turbine, efficiency: 0.3, heating_value_mj_kg: 47.1, gas: gas_flow, power: turbine_power}
  heat_pump: {type: heat_pump, cop: 2.8, power: heat_pump_power, heat: heat_pump_heat}
  boiler: {type: boiler, efficiency: 0.98, power: boiler_power, heat: boiler_heat}
  recovery: {type: hub, inputs: turbine_power, outputs: recovered_heat, coupling: [[1.6]]}
  store:
    type: storage
    inputs: [recovered_heat, heat_pump_heat, boiler_heat]
    outputs: centre_heat
    stored: store_level
    loss_kw: 3
  switchboard:
    type: power_balance
    inputs: [turbine_power, grid_power]
    outputs: [heat_pump_power, boiler_power, campus_power]
    losses: cable_loss
  cable:
    type: grid
    voltages: {intake: intake_voltage, board: board_voltage}
    angles: {intake: intake_angle, board: board_angle}
    lines: [{from: intake, to: board, resistance_ohm: 0.012, reactance_ohm: 0.009}]
    loss: cable_loss

sensors:
  outdoor: {measures: outdoor_temperature}
  centre_supply: {measures: supply_temperature, at: centre}
  centre_return: {measures: return_temperature, at: centre}
  centre_flow: {measures: flow, at: centre, unit: m³/h}
  centre_heat: {measures: heat, at: centre}
  primary_head: {measures: differential_pressure, at: primary_pump, unit: bar}
  primary_supply: {measures: supply_temperature, at: substation}
  primary_return: {measures: return_temperature, at: substation}
  primary_flow: {measures: flow, at: substation, unit: m³/h}
  primary_opening: {measures: opening, at: substation_valve}
  campus_supply: {measures: supply_temperature, at: campus}
  campus_return: {measures: return_temperature, at: campus}
  campus_flow: {measures: flow, at: campus_pump, unit: m³/h}
  campus_head: {measures: differential_pressure, at: campus_pump, unit: bar}
  offices_flow: {measures: flow, at: offices, unit: m³/h}
  offices_return: {measures: return_temperature, at: offices}
  offices_opening: {measures: opening, at: offices_valve}
  labs_flow: {measures: flow, at: labs, unit: m³/h}
  labs_return: {measures: return_temperature, at: labs}
  labs_opening: {measures: opening, at: labs_valve}
  gas_flow: {measures: flow, unit: kg/h}
  turbine_power: {measures: power}
  recovered_heat: {measures: heat}
  heat_pump_power: {measures: power}
  heat_pump_heat: {measures: heat}
  boiler_power: {measures: power}
  boiler_heat: {measures: heat}
  store_level: {measures: energy, unit: MWh}
  grid_power: {measures: power}
  campus_power: {measures: power}
  cable_loss: {measures: power}
  intake_voltage: {measures: voltage, unit: V}
  board_voltage: {measures: voltage, unit: V}
  intake_angle: {measures: angle, unit: °}
  board_angle: {measures: angle, unit: °}

faults:
  low_refrigerant: {at: heat_pump, reaches: [heat_pump_heat, store_level]}
