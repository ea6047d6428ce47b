"""The software renderer against MuJoCo's OpenGL one, on a small scene with all that it can draw."""

from contextlib import closing

import mujoco
import numpy as np
import pytest

from affordwire.conventions import Rendering
from affordwire.sim.cameras import Cameras
from affordwire.sim.rendering.features import unsupported
from affordwire.sim.rendering.opengl import OpenGLRenderer
from affordwire.sim.robot import CAMERAS, GRIP_SITE, HAND_BODY
from affordwire.sim.scene import Scene

RENDERING, LIMIT = Rendering(90), 0.1
SOLID = 'vertex="0 0 0  .3 0 0  0 .3 0  0 0 .3" face="0 2 1  0 1 3  0 3 2  1 2 3"'
# No alpha is halfway between two bytes, where Mesa rounds either way from pixel to pixel.
XML = f"""
<mujoco>
  <default><geom group="1" contype="0" conaffinity="0"/><light castshadow="false"/></default>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1=".3 .5 .9" rgb2="0 0 0" width="64"/>
    <texture name="flat" type="2d" builtin="checker" rgb1=".9 .8 .1" width="100" height="60"/>
    <texture name="cube" type="cube" builtin="gradient" rgb1=".9 .2 .1" rgb2="0 .9 1" width="48"/>
    <material name="floor" texture="flat" texrepeat="3 2" reflectance=".4"/>
    <material name="flat" texture="flat" texuniform="true" texrepeat="4 4" shininess="0"/>
    <material name="cube" texture="cube" specular=".9" shininess=".9" emission=".1"/>
    <mesh name="plain" {SOLID}/>
    <mesh name="mapped" {SOLID} texcoord="0 0  2 0  0 2  -1 1"/>
  </asset>
  <worldbody>
    <light pos="1 1 3" dir="-.2 -.3 -1" attenuation="1 .1 .02"/>
    <light dir="1 .31 -.87" directional="true" diffuse=".1 .2 .3" ambient=".05 0 0"/>
    <camera name="{CAMERAS[0]}" pos="1.8 .1 .9" xyaxes="-.07 1 0 -.35 0 1"/>
    <geom name="floor" type="plane" size="1.3 1.1 .2" material="floor" rgba="1 1 1 .996"/>
    <geom name="box" type="box" size=".2 .1 .15" pos="0 -.5 .2" euler="5 10 40" material="cube"/>
    <geom name="ball" type="sphere" size=".2" pos="0 0 .15" material="flat"/>
    <geom type="ellipsoid" size=".1 .2 .15" pos="-.3 .5 .3" rgba=".2 .8 .3 1"/>
    <geom type="capsule" size=".07 .15" pos=".5 .4 .2" euler="60 0 0" material="cube"/>
    <geom type="cylinder" size=".1 .1" pos=".5 -.3 .2" euler="0 50 0" material="flat"/>
    <geom type="mesh" mesh="plain" pos="-.5 -.2 .4" material="flat"/>
    <geom type="mesh" mesh="mapped" pos=".7 0 .02" material="flat"/>
    <geom type="box" size=".02 .2 .2" pos=".3 .1 .4" rgba="1 0 0 .25"/>
    <geom type="box" size=".5 .5 .5" group="0"/>
    <site type="sphere" size=".15" pos=".1 .2 .5" rgba="0 0 1 .6"/>
    <body name="{HAND_BODY}" pos="0 0 1.2">
      <freejoint/>
      <geom type="box" size=".02 .02 .1" pos=".035 0 -.05"/>
      <site name="{GRIP_SITE}"/>
      <camera name="{CAMERAS[1]}" fovy="75"/>
    </body>
  </worldbody>
</mujoco>
"""


def posed(xml=XML):
    scene = Scene(mujoco.MjModel.from_xml_string(xml))
    scene.pose(scene.model.qpos0)
    return scene


def opengl_frames(scene, rendering=RENDERING):
    with closing(OpenGLRenderer(scene.model, rendering)) as opengl:
        return opengl.render(scene).astype(int)


@pytest.mark.parametrize("rendering", [RENDERING, Rendering(33), Rendering(90, draft=True)])
def test_views_from_anywhere_match_opengl(rendering):
    """Also from under the floor, and with faces that cross the near plane."""
    scene, random, errors = posed(), np.random.default_rng(0), []
    assert not unsupported(scene.model, scene.cameras)
    cameras = Cameras(scene.model, rendering)
    with closing(OpenGLRenderer(scene.model, rendering)) as opengl:
        for _ in range(40):
            position, turn = random.uniform([-1, -1, -0.3], 1), np.zeros(4)
            mujoco.mju_quatZ2Vec(turn, position + random.normal(0, 0.3, 3))
            scene.pose(np.concatenate([position, turn]))
            errors.append(abs(cameras.render(scene) - opengl.render(scene).astype(int)).mean())
    assert max(errors) < LIMIT


def invert_textures(model):
    model.tex_data[:] = 255 - model.tex_data


def switch_off_the_lights(model):
    model.light_active[:] = model.vis.headlight.active = 0


CHANGES = {
    "camera": lambda model: np.copyto(model.cam_pos[0], [1.5, 0.3, 1.0]),
    "lens": lambda model: model.cam_fovy.fill(60),
    "light": lambda model: np.copyto(model.light_pos[0], [-1, 0, 2]),
    "headlight": lambda model: model.vis.headlight.diffuse.fill(0.1),
    "no lights": switch_off_the_lights,
    "colour": lambda model: np.copyto(model.geom("ball").rgba, [0, 1, 1, 1]),
    "hidden": lambda model: model.geom("ball").rgba.fill(0),
    "group": lambda model: model.geom("ball").group.fill(3),
    "size": lambda model: model.geom("box").size.fill(0.3),
    "material": lambda model: model.geom("box").matid.fill(1),
    "repeats": lambda model: model.mat_texrepeat.fill(1),
    "mirror": lambda model: np.copyto(model.mat_reflectance, [0, 0, 0.8]),
    "texels": invert_textures,
    "shadows": lambda model: model.light_castshadow.fill(1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_the_model_shows_in_the_next_frame(change):
    scene = posed()
    with closing(Cameras(scene.model, RENDERING)) as cameras:
        before = [cameras.render(scene) for _ in range(3)][-1]
        CHANGES[change](scene.model)
        scene.pose(scene.model.qpos0)
        after = cameras.render(scene)
    with closing(Cameras(scene.model, RENDERING)) as fresh:
        np.testing.assert_array_equal(after, fresh.render(scene))
    expected = opengl_frames(scene)
    assert abs(after - expected).mean() < LIMIT < abs(before - expected).mean()


@pytest.mark.parametrize(
    ("feature", "old", "new"),
    [
        ("shadows", 'castshadow="false"', ""),
        ("endless planes", "1.3 1.1 .2", "0 0 .2"),
        ("orthographic cameras", 'fovy="75"', 'fovy="2" orthographic="true"'),
        ("camera intrinsics", 'fovy="75"', 'resolution="9 9" sensorsize="1 1" focal="1 2"'),
        ("over 8 lights", "<worldbody>", "<worldbody>" + '<light diffuse=".1 0 0"/>' * 6),
        ("point lights", 'attenuation="1 .1 .02"', 'cutoff="180"'),
    ],
)
@pytest.mark.slow
def test_opengl_draws_what_the_software_renderer_cannot(feature, old, new):
    scene = posed(XML.replace(old, new))
    assert unsupported(scene.model, scene.cameras) == [feature]
    with closing(Cameras(scene.model, RENDERING)) as cameras:
        np.testing.assert_array_equal(cameras.render(scene), opengl_frames(scene))


def test_opengl_also_notices_a_new_texture():
    scene = posed(XML.replace('castshadow="false"', ""))
    with closing(Cameras(scene.model, RENDERING)) as cameras:
        cameras.render(scene)
        invert_textures(scene.model)
        np.testing.assert_array_equal(cameras.render(scene), opengl_frames(scene))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30, 1e9])
def test_a_body_that_has_flown_off_leaves_the_rest_of_the_frame_alone(value):
    scene = posed()
    cameras = Cameras(scene.model, RENDERING)
    scene.pose(np.array([0, 0, 50, 1, 0, 0, 0.0]))
    expected = cameras.render(scene)[0]
    scene.pose(np.array([value, -value, value, 1, 0, 0, 0]))
    np.testing.assert_array_equal(cameras.render(scene)[0], expected)
