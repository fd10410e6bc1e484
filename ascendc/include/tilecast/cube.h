// The cube: loads into L0, Mmad and Fixpipe.
#pragma once
