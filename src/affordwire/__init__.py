"""Affordance heads for flow-matching robot policies, with a fast and exact LIBERO path."""
