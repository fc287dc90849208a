dist_pkgdata_DATA = conf/embstore.conf conf/embstore.service
