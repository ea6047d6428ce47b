"""The policy: backbones, affordance head, bridge and action expert."""
