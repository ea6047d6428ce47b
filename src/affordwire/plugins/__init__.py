"""What LeRobot's commands find through the two plugins. These modules need LeRobot.

LeRobot finds a policy's three files by their names.
"""
