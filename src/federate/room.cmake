# Only `join` needs these, so all else works where they are not installed.
find_library(WSLAY_LIBRARY wslay REQUIRED)
ingot_open_on_demand(CURL libcurl ${CMAKE_CURRENT_LIST_DIR}/server.c)
ingot_open_on_demand(WSLAY ${WSLAY_LIBRARY} ${CMAKE_CURRENT_LIST_DIR}/websocket.c)
ingot_open_on_demand(MSGPACK msgpack ${CMAKE_CURRENT_LIST_DIR}/packed.c)
