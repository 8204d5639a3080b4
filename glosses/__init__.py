"""Short rules that predict where in a text a unit fires: the mathematics, with no database."""
