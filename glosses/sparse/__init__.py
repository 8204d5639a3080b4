"""The statistics of glosses for units that are 0 nearly everywhere, such as a dictionary's.

They have the names and meanings of the dense ones, and their cost follows the firings.
"""
