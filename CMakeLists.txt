cmake_minimum_required(VERSION 3.20)
project(cell_scene_ros)

option(INTERFACES_ONLY "Build the messages and services, and leave the Python code where it is" OFF)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
set(dependencies builtin_interfaces geometry_msgs shape_msgs std_msgs trajectory_msgs)
foreach(dependency ${dependencies})
  find_package(${dependency} REQUIRED)
endforeach()

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${dependencies})

if(NOT INTERFACES_ONLY)
  find_package(ament_cmake_python REQUIRED)
  ament_python_install_package(cell_scene PACKAGE_DIR src/cell_scene)
  # The same place as in the wheel, where cell_scene.package_data looks.
  install(DIRECTORY config msg DESTINATION ${PYTHON_INSTALL_DIR}/cell_scene/data)
  install(DIRECTORY config launch DESTINATION share/${PROJECT_NAME})
  install(PROGRAMS scripts/lib/ros_executable.py DESTINATION bin RENAME cell-scene)
  foreach(executable scene_registry scene_provider actuation_bridge scene_gate scene_validator)
    install(PROGRAMS scripts/lib/ros_executable.py DESTINATION lib/${PROJECT_NAME} RENAME ${executable})
  endforeach()

  if(BUILD_TESTING)
    # Run on the installed package. Neither opens a network socket; scripts/test has the whole suite.
    find_package(Python3 REQUIRED COMPONENTS Interpreter)
    add_test(NAME demo COMMAND ${Python3_EXECUTABLE} -m cell_scene demo)
    add_test(NAME example_plan COMMAND ${Python3_EXECUTABLE} -m cell_scene verify ${CMAKE_CURRENT_SOURCE_DIR}/config/cell.yaml)
  endif()
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
