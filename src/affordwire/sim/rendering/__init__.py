"""A software renderer that gives the pixels of MuJoCo's OpenGL renderer under Mesa.

It finds the nearest face at every sample first, and then lights and textures only what shows.
`renderer.py` has the steps in order. Images here are OpenGL's: row 0 is at the bottom.
"""
