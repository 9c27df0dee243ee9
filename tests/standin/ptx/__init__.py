"""Turns PTX into C++, and rejects whatever it does not know.

A program has thousands of instructions in a hundred or so forms. Each form becomes one small
function, a step, and the program becomes a table of steps and their operands. That keeps g++ quick
however long the program is, and lets the scheduler stop a lane between any two instructions.
"""
