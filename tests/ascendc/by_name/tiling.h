#pragma once

struct Tiling {
  unsigned place;
};
