"""Substations in time: what is asked of them, what faults make of that, and where they then settle.

Pipes and radiators settle within a row, so all rows are worked out at once. Arrays are (episode, row).
"""
