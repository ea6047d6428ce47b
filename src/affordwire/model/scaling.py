"""Between the robot's units and the network's. The statistics are stored with the weights."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from affordwire.embodiment import Embodiment
from affordwire.errors import AffordwireError

MIN_SPREAD = 1e-3  # A quantity that hardly moves in the demos must not be blown up into a signal.
MAX_STRETCH = 5  # New data may be this many times as wide as the data that set a scale.


class Scaling(nn.Module):
    """Actions span -1 to 1 between their extremes in the data. States are standardised."""

    action_centre: Tensor
    action_radius: Tensor
    action_bounds: Tensor
    """The least and the most that is predicted, in the network's units."""
    state_mean: Tensor
    state_spread: Tensor

    def __init__(self, state: str, embodiment: Embodiment) -> None:
        super().__init__()
        if state == "position" and not embodiment.hand_position:
            raise AffordwireError(
                f"The robot {embodiment.name} does not say where its state holds the hand's "
                "position. Give --state full or --state none."
            )
        self.state_kind, self.embodiment = state, embodiment
        self.state_dim = self._select(torch.zeros(1, len(embodiment.state))).shape[1]
        ones = torch.ones(len(embodiment.actions))
        self.register_buffer("action_centre", torch.zeros_like(ones))
        self.register_buffer("action_radius", ones)
        self.register_buffer("action_bounds", torch.stack([-ones, ones]))
        self.register_buffer("state_mean", torch.zeros(self.state_dim))
        self.register_buffer("state_spread", torch.ones(self.state_dim))

    def fit(
        self, actions: Float[np.ndarray, "n action"], states: Float[np.ndarray, "m state"]
    ) -> None:
        """Take the statistics of a dataset, for a network that is new."""
        low, high = self._extremes(actions)
        self.action_centre[:] = (high + low) / 2
        self.action_radius[:] = ((high - low) / 2).clamp_min(MIN_SPREAD)
        selected = self._select(torch.tensor(np.array(states)))
        self.state_mean[:] = selected.mean(0)
        self.state_spread[:] = (selected - self.state_mean).square().mean(0).sqrt()
        self.state_spread.clamp_(min=MIN_SPREAD)

    def cover(
        self, actions: Float[np.ndarray, "n action"], states: Float[np.ndarray, "m state"]
    ) -> None:
        """Widen the bounds to a new dataset's actions, for a network that is already trained.

        The trained weights only mean the same under the same scale. So a scale changes only where
        the new data could not be learnt under it.
        """
        new = Scaling(self.state_kind, self.embodiment)
        new.fit(actions, states)
        # A scale far beyond the controller's limit came from actions that were not clipped.
        inflated = self.action_radius > 2 * (self.embodiment.action_limit or torch.inf)
        self.action_centre[inflated] = new.action_centre[inflated]
        self.action_radius[inflated] = new.action_radius[inflated]

        extremes = self._extremes(actions)
        reach = (extremes - self.action_centre).abs().amax(0)
        too_narrow = reach > MAX_STRETCH * self.action_radius
        self.action_radius[too_narrow] = reach[too_narrow]
        low, high = self.to_network(extremes)
        self.action_bounds[0].clamp_(max=low)
        self.action_bounds[1].clamp_(min=high)

        too_narrow = new.state_spread > MAX_STRETCH * self.state_spread
        self.state_mean[too_narrow] = new.state_mean[too_narrow]
        self.state_spread[too_narrow] = new.state_spread[too_narrow]

    def state(self, state: Float[Tensor, "batch full"]) -> Float[Tensor, "batch state"]:
        return (self._select(state) - self.state_mean) / self.state_spread

    def to_network(self, actions: Float[Tensor, "*n action"]) -> Float[Tensor, "*n action"]:
        return (actions - self.action_centre) / self.action_radius

    def to_simulator(self, scaled: Float[Tensor, "*n action"]) -> Float[Tensor, "*n action"]:
        """Actions are held to the range of the data, and the gripper is open or closed."""
        bounded = scaled.clamp(self.action_bounds[0], self.action_bounds[1])
        actions = bounded * self.action_radius + self.action_centre
        if self.embodiment.gripper is None:
            return actions
        gripper, (opened, closed) = actions[..., -1:], self.embodiment.gripper
        command = torch.where((gripper - closed).abs() < (gripper - opened).abs(), closed, opened)
        # A NaN must reach the evaluator, which stops on it, and not pass for an open gripper.
        return torch.cat([actions[..., :-1], command.where(~gripper.isnan(), gripper)], dim=-1)

    def _extremes(self, actions: Float[np.ndarray, "n action"]) -> Float[Tensor, "2 action"]:
        """The least and the most of each action. A gripper's are its two commands."""
        extremes = np.stack([actions.min(axis=0), actions.max(axis=0)])
        if self.embodiment.gripper:
            extremes[:, -1] = sorted(self.embodiment.gripper)
        return torch.tensor(extremes, dtype=torch.float32)

    def _select(self, state: Tensor) -> Tensor:
        if self.state_kind == "position":
            columns = [state[:, index] for index in self.embodiment.hand_position]
            if fingers := self.embodiment.fingers:
                columns.append(state[:, fingers[0]] - state[:, fingers[1]])
            return torch.stack(columns, dim=1)
        return state if self.state_kind == "full" else state[:, :0]
