# A district heating substation that stands alone: its measured primary side is its boundary.
# Numbers that are left out are identified from each asset's healthy recordings, so this file can describe a
# whole fleet. Give those that you know. Then run: faultgraph plant check THIS_FILE
version: 2

substations:
  substation: {}

# One entry for each heating circuit behind an exchanger of its own.
circuits:
  heating: {}
  # floor: {design_kw: 40, curve: [[-12, 38], [0, 33], [18, 23]], setback_k: 3, setback_hours: [21, 5]}

# Delete this if no asset heats tap water. An asset whose thermometer is blank is taken to have none.
water_heaters:
  hot_water: {}  # {tank_l: 500} if it has a tank

# Name each sensor as its column is named in your exports. List only those that you have.
sensors:
  outdoor: {measures: outdoor_temperature}
  primary_supply: {measures: supply_temperature, at: substation}
  primary_return: {measures: return_temperature, at: substation}
  primary_flow: {measures: flow, at: substation, unit: l/h}
  heat: {measures: heat, at: substation}
  heating_set_point: {measures: set_point, at: heating}
  heating_supply: {measures: supply_temperature, at: heating}
  heating_return: {measures: return_temperature, at: heating}
  hot_water_supply: {measures: supply_temperature, at: hot_water}

# Name faults as your log does, and switch off those that cannot happen here.
# faults:
#   scaled exchanger: {like: fouling}
#   valve_hunting: {at: []}
