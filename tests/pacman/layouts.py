"""Small mazes in the form of Berkeley's course, with all that the competition's lack."""

from tests.helpers import DATA

CLASS = (DATA / "maps" / "class.lay").read_text()
ROOM = "%%%%%%%%\n%P ... %\n%. ... %\n%. .G. %\n%o     %\n%%%%%%%%\n"
CORRIDOR = "%%%%%%%%\n%P  . G%\n%%%%%%%%\n"
RING = "%%%%%\n%P..%\n%.%.%\n%..G%\n%%%%%\n"
TUNNEL = "%%%%%%%\n%o.G..%\n  .%.  \n%.%%P%%\n%%%%%%%\n"
MAZES = {"class": CLASS, "room": ROOM, "corridor": CORRIDOR, "ring": RING, "tunnel": TUNNEL}
