// printf, DumpTensor and assertions.
#pragma once
