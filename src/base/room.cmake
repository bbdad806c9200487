ingot_open_on_demand(LIBZIP libzip ${CMAKE_CURRENT_LIST_DIR}/libzip.c
                     ${CMAKE_CURRENT_LIST_DIR}/zip.c ${CMAKE_CURRENT_LIST_DIR}/zip_pack.c)
