"""What a user's own learner gets from the runner, and how its mistakes are reported."""

import dataclasses
import functools
import json
import shutil
from dataclasses import dataclass

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgames
from examples.reinforce import Reinforce, Settings, returns
from jaxgames.api.jobs import make_job
from jaxgames.cli.main import main
from jaxgames.learn.runs import checkpoints
from jaxgames.learn.runs.folder import read_config
from jaxgames.search.guided import ValueAgent
from tests.helpers import DATA, ROOT, same
from tests.learn.common import NIM, QUIET, outcome

KEY = jax.random.key(0)
SMALL = QUIET | {"games": 64, "chunk": 4, "hidden": (16,)}
CHUNK = 256


def train(chunks=1, algorithm=Reinforce, **settings):
    settings = SMALL | {"steps": chunks * CHUNK, "algorithm": algorithm} | settings
    return jaxgames.train(NIM, "first", **settings)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, train(4, out=folder)


def test_the_example_is_short_and_uses_only_public_names():
    text = (ROOT / "examples" / "reinforce.py").read_text()
    assert len(text.splitlines()) < 100 and "from jaxgames" not in text


def test_the_examples_returns_by_hand():
    reward, discount = np.float32([1, 2, 4, 8]), np.float32([0.5, 0, 0.5, 0.5])
    ended = np.array([False, True, True, False])  # terminated, and then truncated
    transitions = jaxgames.Transition(None, None, reward, discount, ended, None)
    assert returns(transitions, np.float32([9, 9, 10, 20])).tolist() == [2, 2, 9, 18]


def test_the_example_learns_and_logs_its_own_metrics():
    run = train(200, learning_rate=0.02)
    assert run.metrics[0].keys() == {"steps", "seed", "games", "win_rate", "loss", "entropy"}
    assert run.metrics[0]["win_rate"] < 0.7 and isinstance(run.config, Settings)
    assert jaxgames.match(NIM, run.agent, "random", games=256).mean > 0.95


def test_a_traced_setting_compiles_nothing_and_can_be_vmapped(finished, caplog):
    with jax.log_compiles():
        other = train(4, learning_rate=0.1)
    assert "Compiling" not in caplog.text and not same(other.agent, finished[1].agent)
    learner = Reinforce(other.agent.with_weights(None), Settings())
    both = [learner.with_settings(learning_rate=rate) for rate in (1.0, 2.0)]
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *both)
    assert jax.vmap(lambda own: own.config.learning_rate)(stacked).tolist() == [1, 2]


def test_its_agent_is_saved_and_loads_from_a_file_or_the_folder(finished, tmp_path):
    folder, run = finished
    run.agent.save(tmp_path / "mine.safetensors")
    for path in (folder, tmp_path / "mine.safetensors"):
        assert same(jaxgames.agent(NIM, "first", path), run.agent)
    by_path, by_agent = (jaxgames.match(NIM, x, "random", games=256) for x in (folder, run.agent))
    assert np.array_equal(by_path.scores, by_agent.scores)


def test_a_shipped_agent_can_be_saved_and_only_a_q_agent_guides_a_search(finished, tmp_path):
    env = jaxgames.make("ghostbusters")
    shipped = jaxgames.agent(env, "ghost", "dqn")
    shipped.save(str(tmp_path / "ghost.safetensors"))
    assert same(jaxgames.agent(env, "ghost", tmp_path / "ghost.safetensors"), shipped)
    with pytest.raises(ValueError, match="a file in a folder that exists"):
        shipped.save(tmp_path / "missing" / "ghost.safetensors")
    assert isinstance(shipped, ValueAgent) and not isinstance(finished[1].agent, ValueAgent)


def test_it_resumes_exactly_and_only_with_the_same_algorithm(finished, tmp_path):
    train(2, out=tmp_path / "run")
    assert read_config(tmp_path / "run")["algorithm"] == "Reinforce"
    old = shutil.copytree(DATA / "runs-format-1" / "nim-mcts", tmp_path / "old")
    for out, algorithm, message in [
        (tmp_path / "run", "dqn", "algorithm was Reinforce, now dqn"),
        (tmp_path / "run", None, "was trained by Reinforce; give it as algorithm"),
        (old, Reinforce, "algorithm was dqn, now Reinforce"),
    ]:
        with pytest.raises(ValueError, match=message):
            train(4, algorithm, out=out, resume=True)
    train(4, out=tmp_path / "run", resume=True)
    assert outcome(tmp_path / "run") == outcome(finished[0])


def test_it_trains_several_seeds_at_once(finished):
    both = train(4, seeds=2)
    chex.assert_trees_all_close(both.agents[0], finished[1].agent, atol=1e-4)
    assert not same(*both.agents)


@pytest.mark.slow
def test_it_plays_itself_and_resumes_with_a_policy_as_a_fixed_opponent(finished, tmp_path):
    settings = SMALL | {"algorithm": Reinforce, "pool": 1, "snapshot_every": CHUNK, "out": tmp_path}
    sides = {"first": {"opponent": "random"}, "second": {"opponent": finished[1].agent}}
    jaxgames.self_play(NIM, sides=sides, steps=2 * CHUNK, learning_rate=0.02, **settings)
    runs = jaxgames.self_play(NIM, steps=200 * CHUNK, resume=True, **settings)
    assert np.mean([row["win_rate/pool"] for row in runs["first"].metrics[-20:]]) > 0.9
    assert np.mean([row["win_rate/PolicyAgent"] for row in runs["second"].metrics[-20:]]) > 0.7
    assert same(jaxgames.agent(NIM, "second", tmp_path), runs["second"].agent)


def test_the_command_takes_a_learner_by_its_import_path(tmp_path, capsys):
    flags = f"train nim --games 64 --chunk 4 --hidden 16 --steps 1 --out {tmp_path}".split()
    named = [*flags, "--algorithm", "examples.reinforce.Reinforce:entropy_bonus=0.5"]
    assert main([*flags, "--algorithm", "dqn:games=8"]) == main([*named, "--n-step", "2"]) == 2
    said = capsys.readouterr().err
    assert "games was given twice" in said and "unknown training option 'n_step'" in said
    assert main([*named, "--learning-rate", "0.25"]) == 0
    settings = json.loads((tmp_path / "config.json").read_text())["settings"]
    assert (settings["entropy_bonus"], settings["learning_rate"]) == (0.5, 0.25)


@pytest.mark.parametrize(
    ("game", "side", "settings"),
    [
        ("ghostbusters", "busters", {}),
        ("ms_pacman", "ghosts", {"encoding": "vector", "network_each": True}),
    ],
)
def test_a_policy_is_over_the_choices_and_both_heads_have_gradients(game, side, settings):
    env = jaxgames.make(game)
    player = make_job(env, side, {"algorithm": Reinforce, "hidden": (4,), **settings}).player

    @jax.jit
    def heads():
        view, weights = env.view(env.reset(KEY), side), player.fresh_weights(KEY)

        def of_two_views(weights, head):  # a batch is what a CPU scores sparsely for DQN
            views = jax.tree.map(lambda x: jnp.stack([x, x]), view)
            return jax.vmap(player.with_weights(weights).policy_and_value)(views)[head]

        policy, value = player.with_weights(weights).policy_and_value(view)
        gradient = jax.grad(lambda own: of_two_views(own, 0).max() + of_two_views(own, 1).sum())
        return env.choices(view), jnp.exp(policy), value, gradient(weights)

    choices, policy, value, gradient = jax.device_get(heads())
    np.testing.assert_allclose(policy.sum(axis=-1), 1, rtol=1e-5)
    assert np.array_equal(policy > 0, choices) and value.shape == ()
    leaves = jax.tree.leaves(gradient)
    assert all(np.isfinite(leaf).all() and leaf.any() for leaf in leaves)


@dataclass(frozen=True, eq=False)
class Counting(jaxgames.PolicyAgent):
    """It takes one stone, and remembers how often it has done so in this game."""

    stride: int = 1

    def init(self, key):
        return jnp.int32(0)

    def act(self, memory, view, key):
        return memory + self.stride, jnp.int32(0)


class Recorder(jaxgames.Learner):
    """It learns nothing. It keeps the chunk's memories and extras, and logs its progress."""

    agent_class = Counting

    def init(self, weights, key):
        return weights

    def agent(self, state):
        return self.player.with_weights(state)

    def init_buffer(self, example):
        blank = jnp.zeros((len(example.ended), self.config.chunk), jnp.int32)
        return {"memory": blank, "stones": blank, "ended": blank > 0}

    def policy(self, memory, view, key):
        return *self.player.act(memory, view, key), view.known.stones

    def train_chunk(self, state, experience, iterations):
        def play(experience, iteration):
            return experience.collect(self.player, iteration.key, self.policy)

        experience, seen = jax.lax.scan(play, experience, iterations)
        kept = {"memory": seen.memory.T, "stones": seen.extras.T, "ended": seen.ended.T}
        return state, experience.with_buffer(kept), {"progress": iterations.progress[0]}


def test_an_agents_memory_and_a_learners_extras_are_carried_and_stored(tmp_path):
    train(1, Recorder, out=tmp_path)
    run = train(2, Recorder, out=tmp_path, resume=True)
    first, second = (checkpoints.read(tmp_path / "checkpoints" / str(n)) for n in (256, 512))
    memory, stones, ended = (
        np.concatenate([first["buffer"][name][0], second["buffer"][name][0]], axis=1)
        for name in ("memory", "stones", "ended")
    )
    assert ended.any() and np.array_equal(memory == 0, stones == 9)
    assert np.array_equal(memory[:, 1:], np.where(ended, 0, memory + 1)[:, :-1])
    dataclasses.replace(run.agent, stride=3).save(tmp_path / "other.safetensors")
    loaded = jaxgames.agent(NIM, "first", tmp_path / "other.safetensors")
    assert type(loaded) is Counting and loaded.stride == 3


def test_schedules_span_the_run_that_was_asked_for():
    def progress(chunks, **settings):
        return [row["progress"] for row in train(chunks, Recorder, **settings).metrics]

    assert progress(4) == progress(4, steps=3 * CHUNK + 1) == [0, 0.25, 0.5, 0.75]
    assert progress(4, anneal_steps=2 * CHUNK) == [0, 0.5, 1, 1]
    assert progress(10**6, episodes=2000)[-1] == pytest.approx(1, rel=0.1)


def changed(**members):
    return type("Mine", (Recorder,), members)


def returning(change):
    """A learner whose `train_chunk` plays nothing, and returns `change(state, experience)`."""
    return changed(train_chunk=lambda self, state, experience, _: change(state, experience))


def deciding(*decision):
    return changed(policy=lambda *_: decision)


halve = functools.partial(jax.tree.map, lambda x: x.astype(jnp.float16))


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        ("sarsa", "unknown algorithm 'sarsa'; choose from dqn"),
        ("examples.reinforce.Sarsa", "cannot import the algorithm"),
        (dict, "must be a name or a subclass of Learner"),
        (jaxgames.Learner, "must define agent, init, train_chunk"),
        (changed(agent_class=jaxgames.Agent), "Mine.agent_class must be QAgent"),
        (changed(config_class=type("Plain", (Settings,), {})), "Plain must be a frozen dataclass"),
        (changed(init=lambda self, weights, key: (weights, key)), "cannot hold a typed key"),
        (changed(init_buffer=lambda *_: jnp.zeros(3)), "must keep the axis of games in front"),
        (changed(checkpoint_parts=lambda self, state, _: {"a": state}), "must hold every array"),
        (returning(lambda state, games: (state, games)), r"must return \(state, experience, dict"),
        (returning(lambda state, games: (halve(state), games, {})), "types of its state"),
        (returning(lambda state, games: (state, games.with_buffer(()), {})), "of its buffer"),
        (returning(lambda *own: (*own, {"loss": jnp.ones(2)})), "metric 'loss' must be a scalar"),
        (returning(lambda *own: (*own, {"games": 1})), "the runner logs 'games' itself"),
        (returning(lambda *own: (*own, {"kl": jnp.nan})), "the kl turned NaN"),
        (
            returning(lambda state, games: (jax.tree.map(lambda x: x / 0, state), games, {})),
            "the weights turned NaN",
        ),
        (deciding(0, 0), r"must return \(memory, action, extras\)"),
        (deciding(0, 0.5, 0), r"action must be integers of shape \(\)"),
        (deciding(0.5, 0, 0), "memory must keep the shapes and types"),
    ],
)
def test_a_learners_mistake_is_named(algorithm, message):
    with pytest.raises(ValueError, match=message):
        train(1, algorithm)


def test_a_network_with_no_value_and_a_setting_that_cannot_be_stored_are_refused():
    with pytest.raises(ValueError, match=r"logits of shape \(3,\) and a value of shape \(\)"):
        jaxgames.train(NIM, "first", algorithm=Reinforce, network=nn.Dense(3))
    with pytest.raises(ValueError, match="learning_rate must be a number, a string"):
        train(learning_rate=print)
    with pytest.raises(ValueError, match="learning_rate cannot be traced"):
        train(learning_rate="high")
