// The tables of a job: those of its processes, added up.
#pragma once

#include "measure/tables.hpp"

namespace hotwarp::measure {

class TableSum {
 public:
  void add(const Tables& tables);
  // The time, and each stage's spread, describe one process, and so stay as they are.
  void put_into(Tables& tables) &&;

 private:
  KernelTable kernels_;
  Tables others_;
};

// As they would be over `factor` times as many steps. The time is left alone.
void scale_tables(Tables& tables, double factor);

}  // namespace hotwarp::measure
