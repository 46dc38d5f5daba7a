"""Wide facts: a unit of an MLP is given over to recognising a subject, and what it writes brings the answer.

A linear change to an output matrix answers to every token a little, and with thousands of facts that adds up. A unit
has a threshold, so it is silent everywhere else.
"""
