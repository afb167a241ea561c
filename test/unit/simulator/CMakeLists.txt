tupletrail_unit_test(simulator
  SOURCES checker.cpp ports.cpp simulation.cpp simulator_test.cpp world.cpp
  LIBRARIES tupletrail_forward OPTIMIZED)
