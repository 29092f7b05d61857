# A fleet of like substations. No size is given: each asset's numbers are identified from its own history.
version: 2
name: fleet

substations:
  substation: {}
circuits:
  heating: {}  # radiators behind a counterflow exchanger, with a curve, a setback and a summer stop
water_heaters:
  hot_water: {}  # a second exchanger in parallel, in the assets whose thermometer is not blank

sensors:
  T_outdoor: {measures: outdoor_temperature}
  T_supply: {measures: supply_temperature, at: substation}
  T_return: {measures: return_temperature, at: substation}
  flow: {measures: flow, at: substation, unit: l/h}
  heat: {measures: heat, at: substation, unit: kW}
  T_heating_set: {measures: set_point, at: heating}
  T_heating_supply: {measures: supply_temperature, at: heating}
  T_heating_return: {measures: return_temperature, at: heating}
  T_hot_water: {measures: supply_temperature, at: hot_water}

# fouling, valve_stuck, pump_failure, wrong_curve, bypass and outdoor_sensor are built in under the log's names.
faults:
  hot_water_low: {like: hot_water_cold}
