# The substations of the XAI4HEAT project in Niš: one heating circuit, no hot water, and no flow meter.
version: 2
name: real-substation

substations:
  substation: {}
circuits:
  heating: {}

sensors:
  t_amb: {measures: outdoor_temperature}
  t_sup_prim: {measures: supply_temperature, at: substation}
  t_ret_prim: {measures: return_temperature, at: substation}
  pe: {measures: heat, at: substation}
  t_ref: {measures: set_point, at: heating}
  t_sup_sec: {measures: supply_temperature, at: heating}
  t_ret_sec: {measures: return_temperature, at: heating}
