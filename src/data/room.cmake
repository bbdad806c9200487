# Linked, the libraries for pictures would add a quarter to the time that the program takes to start.
ingot_open_on_demand(LIBPNG libpng ${CMAKE_CURRENT_LIST_DIR}/png.c)
ingot_open_on_demand(LIBJPEG libjpeg ${CMAKE_CURRENT_LIST_DIR}/jpeg.c)
ingot_open_on_demand(LIBEXIF libexif ${CMAKE_CURRENT_LIST_DIR}/jpeg.c)
