"""Telling a served policy with memory when a client's episodes start and end."""

import uuid
from dataclasses import replace

from affordwire.errors import AffordwireError
from affordwire.interface import Observation, Policy
from affordwire.serving.batcher import Batcher


class CurrentEpisode:
    """One connection's episode. It ends when the next one begins, or with the connection."""

    def __init__(self, policy: Policy, batcher: Batcher) -> None:
        self._policy, self._batcher = policy, batcher
        self._last: Observation | None = None
        self._name: str | None = None

    async def adopt(self, seen: Observation) -> Observation:
        """The observation under a name for its episode that no other client has."""
        if seen.episode is None:
            raise AffordwireError(
                "this policy has memory, so it must know where episodes start. Add `episode` (a "
                "name) and `step` (from 0) to each of openpi's requests, or use `affordwire eval`."
            )
        last, self._last = self._last, seen
        if last is None or seen.episode != last.episode or seen.step <= last.step:
            await self.end()
            self._name = uuid.uuid4().hex
            await self._batcher.between_batches(self._policy.start_episode, self._name)
        return replace(seen, episode=self._name)

    async def end(self) -> None:
        name, self._name = self._name, None
        if name is not None:
            await self._batcher.between_batches(self._policy.end_episode, name)
