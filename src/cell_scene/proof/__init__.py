"""The compiled proof that moving bodies stay apart. Arrays go in and come out; it knows no cell and no rule.

docs/development/proof.md explains the method, and says which file holds what.
"""
