"""Between the simulator's units and the network's. The statistics are stored with the weights."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from affordwire.embodiment import Embodiment

MIN_SPREAD = 1e-3  # A quantity that hardly moves in the demos must not be blown up into a signal.


class Scaling(nn.Module):
    """Pose actions span -1 to 1 between their extremes in the data. States are standardised."""

    action_centre: Tensor
    action_radius: Tensor
    state_mean: Tensor
    state_spread: Tensor

    def __init__(self, state: str, embodiment: Embodiment) -> None:
        super().__init__()
        self.state_kind, self.embodiment = state, embodiment
        self.state_dim = self._select(torch.zeros(1, len(embodiment.state))).shape[1]
        self.register_buffer("action_centre", torch.zeros(len(embodiment.actions)))
        self.register_buffer("action_radius", torch.ones(len(embodiment.actions)))
        self.register_buffer("state_mean", torch.zeros(self.state_dim))
        self.register_buffer("state_spread", torch.ones(self.state_dim))

    def fit(
        self, actions: Float[np.ndarray, "n action"], states: Float[np.ndarray, "m state"]
    ) -> None:
        continuous = slice(-1 if self.embodiment.gripper else None)
        low, high = torch.tensor(actions[:, continuous]).aminmax(dim=0)
        self.action_centre[continuous] = (high + low) / 2
        self.action_radius[continuous] = ((high - low) / 2).clamp_min(MIN_SPREAD)
        selected = self._select(torch.tensor(np.array(states)))
        self.state_mean[:] = selected.mean(0)
        self.state_spread[:] = (selected - self.state_mean).square().mean(0).sqrt()
        self.state_spread.clamp_(min=MIN_SPREAD)

    def state(self, state: Float[Tensor, "batch full"]) -> Float[Tensor, "batch state"]:
        return (self._select(state) - self.state_mean) / self.state_spread

    def to_network(self, actions: Float[Tensor, "*n action"]) -> Float[Tensor, "*n action"]:
        return (actions - self.action_centre) / self.action_radius

    def to_simulator(self, scaled: Float[Tensor, "*n action"]) -> Float[Tensor, "*n action"]:
        """Pose actions are held to the range of the data, and the gripper is open or closed."""
        actions = scaled.clamp(-1, 1) * self.action_radius + self.action_centre
        if self.embodiment.gripper is None:
            return actions
        gripper, (opened, closed) = actions[..., -1:], self.embodiment.gripper
        command = torch.where((gripper - closed).abs() < (gripper - opened).abs(), closed, opened)
        # A NaN must reach the evaluator, which stops on it, and not pass for an open gripper.
        return torch.cat([actions[..., :-1], command.where(~gripper.isnan(), gripper)], dim=-1)

    def _select(self, state: Tensor) -> Tensor:
        if self.state_kind == "position":
            columns = [state[:, index] for index in self.embodiment.hand_position]
            if fingers := self.embodiment.fingers:
                columns.append(state[:, fingers[0]] - state[:, fingers[1]])
            return torch.stack(columns, dim=1)
        return state if self.state_kind == "full" else state[:, :0]
